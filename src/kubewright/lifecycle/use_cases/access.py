"""Give a person access to a cluster: its kubeconfig entry, and credentials to log in with."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from cryptography import x509

from kubewright.errors import KubewrightError, NoAddress, NotFound, TemporaryError
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.stored.applied import not_built
from kubewright.lifecycle.stored.keyring import issue_admin_certificate
from kubewright.pki import kubeconfig_file
from kubewright.pki.certificates import ADMIN_GROUP, BACKDATING, KeyPair
from kubewright.pki.kubeconfig import (
    PLUGIN_ARGUMENTS,
    Credential,
    Entry,
    embedded_user,
    exec_credential,
    exec_user,
    plugin_user,
)
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.store.cluster import CA_CERTIFICATE

Login = timedelta | str | None
"""An embedded certificate's lifetime, a user that the kubeconfig has, or None for the plugin."""

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+")


@dataclass(frozen=True)
class Identity:
    """What tells a cluster's kubeconfig entry from that of another cluster with its name."""

    name: str
    endpoint: str | None
    ca: bytes | None


def entry(context: Context, name: str, login: Login = None, *, server: str | None = None) -> Entry:
    """Return the cluster's kubeconfig entry.

    Only an embedded certificate needs access to the cluster's keys.
    """
    if server is not None and not re.fullmatch(r"https://[^\s/?#]+[^\s?#]*", server):
        raise KubewrightError(
            f"{server!r} is not an https URL.", fix="Write it like https://api.example.com:6443."
        )
    store = context.state.cluster(name)
    # Only here, since a damaged one must not stand in the way of a delete.
    store.ca_certificate()
    identity = identify(context, name)
    if not identity.endpoint or not identity.ca:
        raise not_built(store)
    user: Mapping[str, Any] | str
    if isinstance(login, str):
        user = login
    elif login is None:
        user = plugin_user(context.state.url, name)
    else:
        user = embedded_user(issue_admin_certificate(context, name, login))
    return Entry(name, server or identity.endpoint, identity.ca.decode(), user)


def oidc_user(context: Context, name: str) -> dict[str, Any] | None:
    """Return the user that logs in with kubelogin, if the spec names an OIDC issuer."""
    record = context.state.cluster(name).read()
    server = (record.applied or record.documents)[0]["spec"].get("kubeAPIServer", {})
    if not (server.get("oidcIssuerURL") and server.get("oidcClientID")):
        return None
    arguments = [
        *("oidc-login", "get-token"),
        f"--oidc-issuer-url={server['oidcIssuerURL']}",
        f"--oidc-client-id={server['oidcClientID']}",
    ]
    # An issuer puts these claims into a token only if their scope is asked for.
    claims = (server.get("oidcUsernameClaim"), server.get("oidcGroupsClaim"))
    scopes = {"email": "email", "groups": "groups", "preferred_username": "profile"}
    arguments += [f"--oidc-extra-scope={scopes[each]}" for each in claims if each in scopes]
    return exec_user("kubectl", arguments, interactive_mode="IfAvailable")


def credential(context: Context, name: str) -> dict[str, Any]:
    return exec_credential(short_login(context, name))


def short_login(context: Context, name: str) -> KeyPair | Credential:
    """Return an administrator's short-lived credential."""
    # kubectl asks before each of its calls, and signing needs neither an engine nor the models.
    if has_feature(context.state.cluster(name).read().cloud, Feature.SELF_MANAGED):
        return issue_admin_certificate(context, name)
    from kubewright.lifecycle.dispatch import applied_cluster, engine_of

    return engine_of(applied_cluster(context, name)).credential()


def is_built(context: Context, name: str) -> bool:
    store = context.state.cluster(name)
    return not store.made_by_kops() and store.read().status.endpoint is not None


def login_in_use(paths: Sequence[Path], name: str) -> Login:
    """Return how the kubeconfig logs in to a cluster now, so that a new entry can do the same."""
    context = kubeconfig_file.visible(paths, "context", name)
    user = context.get("user")
    body = (
        kubeconfig_file.visible(paths, "user", user)
        if user and context.get("cluster") == name
        else {}
    )
    if not body:
        return None
    if user != name:
        return str(user)
    plugin = body.get("exec")
    if (
        isinstance(plugin, Mapping)
        and list(plugin.get("args") or [])[: len(PLUGIN_ARGUMENTS)] == PLUGIN_ARGUMENTS
    ):
        return None
    return _administrator_lifetime(body.get("client-certificate-data")) or name


def identify(context: Context, name: str) -> Identity:
    store = context.state.cluster(name)
    record = store.read()
    if record.status.endpoint == "" and record.applied:
        from kubewright.lifecycle.dispatch import applied_cluster, engine_of

        # Terraform made the load balancer or the cluster, so nothing has stored its address.
        with suppress(TemporaryError, NotFound, NoAddress):
            return Identity(name, *engine_of(applied_cluster(context, name)).connection())
    return Identity(name, record.status.endpoint, store.read_file(CA_CERTIFICATE))


def server_in_use(paths: Sequence[Path], identity: Identity) -> str | None:
    """Return the address in the kubeconfig entry of that name, if it is for this cluster."""
    cluster = kubeconfig_file.visible(paths, "cluster", identity.name)
    trusted = base64.b64decode(str(cluster.get("certificate-authority-data", "")))
    # During a rotation each side may have a CA that the other lacks.
    ours = set(_CERTIFICATE.findall(trusted)) & set(_CERTIFICATE.findall(identity.ca or b""))
    server = cluster.get("server")
    return str(server) if server and (ours or server == identity.endpoint) else None


def forget(paths: Sequence[Path], identity: Identity) -> list[Path]:
    """Take a cluster out of the kubeconfig. Returns the files that changed."""
    if not identity.endpoint:
        return []
    servers = [identity.endpoint]
    # An entry that was exported with another address is known by its CA.
    cluster = kubeconfig_file.visible(paths, "cluster", identity.name)
    ca = base64.b64encode(identity.ca or b"").decode()
    if ca and cluster.get("certificate-authority-data") == ca:
        servers.append(str(cluster.get("server")))
    changed = [
        path
        for server in dict.fromkeys(servers)
        for path in kubeconfig_file.remove(paths, identity.name, server)
    ]
    return list(dict.fromkeys(changed))


def _administrator_lifetime(data: object) -> timedelta | None:
    try:
        certificate = x509.load_pem_x509_certificate(base64.b64decode(str(data)))
    except ValueError:
        return None
    groups = certificate.subject.get_attributes_for_oid(x509.NameOID.ORGANIZATION_NAME)
    if [group.value for group in groups] != [ADMIN_GROUP]:
        return None
    return certificate.not_valid_after_utc - certificate.not_valid_before_utc - BACKDATING
