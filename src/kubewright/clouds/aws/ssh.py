"""Build the ssh command that reaches an instance, through the bastion if there is one."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from kubewright.clouds.aws import inventory
from kubewright.clouds.aws.api import Aws, Raw
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.errors import KubewrightError
from kubewright.spec.model.roles import Role

# By a word in the AMI's name.
_USERS = {"ubuntu": "ubuntu", "debian": "admin", "rocky": "rocky"}


def ssh_command(
    aws: Aws, context: ModelContext, instance: Raw, command: Sequence[str], user: str | None
) -> list[str]:
    if not (context.manifest.ssh_keys or context.spec.ssh_key_name) or not context.spec.ssh_access:
        raise KubewrightError(
            f"The cluster {context.name} is closed to SSH.",
            fix="Add your address to sshAccess and a key with `create sshpublickey`, and apply.",
        )
    inner = instance.get("PrivateIpAddress") or inventory.address(instance, ipv6=True)
    jump, address = [], instance.get("PublicIpAddress") or inner
    if bastions := context.groups(Role.BASTION):
        names = [context.names.balancer("bastion")]
        (balancer,) = aws.pages("elbv2", "describe_load_balancers", "LoadBalancers", Names=names)
        login = user or _user(context, context.image(next(iter(bastions.values()))))
        jump, address = ["-J", f"{login}@{balancer['DNSName']}"], inner
    login = user or _user(context, instance["ImageId"])
    return ["ssh", *jump, "-l", login, "--", address, *([shlex.join(command)] if command else [])]


def _user(context: ModelContext, image: str) -> str:
    name = context.aws_status.ami_names.get(image, "").lower()
    return next((user for word, user in _USERS.items() if word in name), "ec2-user")
