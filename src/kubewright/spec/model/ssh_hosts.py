"""The hosts of the ssh cloud, and how to log in to them."""

import ipaddress
import re
from typing import Annotated

from pydantic import AfterValidator

from kubewright.errors import Invalid
from kubewright.spec.model.section import Section, option, refuse, required
from kubewright.spec.model.ssh import PublicKey
from kubewright.spec.model.values import Boolean, Port, Text, describe, matching
from kubewright.spec.names import MAX_HOST_NAME, name_fault


def _check_name(name: str) -> str:
    if fault := name_fault(name, MAX_HOST_NAME):
        raise Invalid(*fault)
    return name


def _check_address(text: str) -> str:
    # A leading dash would be an option of ssh.
    if re.fullmatch(r"\w[-\w.]*", text, re.ASCII):
        return text
    try:
        ipaddress.IPv6Address(text.replace("%", "!"))
    except ValueError:
        fix = "Give a DNS name, an IP address or an alias. user and port have their own fields."
        raise Invalid(f"{describe(text)} is not a host's address", fix) from None
    return text


def _check_private_address(text: str) -> str:
    try:
        ipaddress.IPv4Address(text)
    except ValueError:
        fix = "Write it like 10.0.0.12, with no prefix length."
        raise Invalid(f"{describe(text)} is not an IPv4 address", fix) from None
    return text


HostName = Annotated[Text, AfterValidator(_check_name)]
_User = Annotated[Text, matching(r"\w[-\w.@]*", "a user's name", "Write it like ops.")]
_BucketUrl = Annotated[
    Text,
    matching(
        r"s3://[-.\w]+(/[-.\w]+)+/?", "a directory in S3", "Write it like s3://BUCKET/DIRECTORY."
    ),
]
_LEFT_TO_SSH = refuse(
    "bastion identityFile keyPath proxyJump",
    "ssh takes that from your own configuration",
    instead="Set IdentityFile or ProxyJump in ~/.ssh/config.",
) | refuse(
    "password sudoPassword",
    "a manifest holds no password",
    instead="Log in with a key. Type sudo's password, or set KUBEWRIGHT_SUDO_PASSWORD.",
)


class Ssh(Section):
    user: _User | None = option("The user who logs in to the hosts; if unset, as ssh chooses.")
    port: Port | None = option("The hosts' SSH port; if unset, as ssh chooses.")
    vxlan: Boolean = option(
        "Whether the built-in pod network uses VXLAN even between hosts in one subnet.", False
    )
    backup_store: _BucketUrl | None = option(
        "A directory in S3 to which the control plane uploads etcd's backups."
    )

    refused = _LEFT_TO_SSH


class Host(Section):
    address: Annotated[Text, AfterValidator(_check_address)] = required(
        "Its DNS name, its IP address or an alias from ~/.ssh/config."
    )
    user: _User | None = option("It overrides the cluster's ssh.user.")
    port: Port | None = option("It overrides the cluster's ssh.port.")
    host_key: PublicKey | None = option(
        "Its public host key; if unset, the one in known_hosts, or else the one at first contact."
    )
    private_address: Annotated[Text, AfterValidator(_check_private_address)] | None = option(
        "The IPv4 address at which the other hosts reach it; if unset, found on the host."
    )

    refused = _LEFT_TO_SSH
