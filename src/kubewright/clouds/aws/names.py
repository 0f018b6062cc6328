"""kOps' names for a cluster's resources, within AWS' limits."""

from __future__ import annotations

import base64
import hashlib
import re
from dataclasses import dataclass

from kubewright.spec.model.roles import Role

# The autoscaler's tag, `k8s.io/cluster-autoscaler/NAME`, may have 128 characters.
MAX_CLUSTER_NAME = 100


_ROLES = {
    Role.CONTROL_PLANE: "masters",
    Role.API_SERVER: "apiservers",
    Role.NODE: "nodes",
    Role.BASTION: "bastions",
}


def fnv(text: str) -> int:
    """Return the 32-bit FNV-1a hash of the text."""
    value = 0x811C9DC5
    for byte in text.encode():
        value = (value ^ byte) * 0x01000193 % 2**32
    return value


def hashed(text: str, limit: int) -> str:
    suffix = base64.b32hexencode(fnv(text).to_bytes(4)).decode().lower()[:6]
    return f"{text[: limit - 7]}-{suffix}"


def within(text: str, limit: int) -> str:
    return text if len(text) <= limit else hashed(text, limit)


@dataclass(frozen=True)
class Names:
    cluster: str
    single_dashes: bool

    def of(self, part: str) -> str:
        return f"{part}.{self.cluster}"

    def group(self, name: str, role: Role) -> str:
        return within(self.of(f"{name}.{_ROLES[role]}" if role.serves_api else name), 128)

    def role(self, role: Role) -> str:
        return within(self.of(_ROLES[role]), 64)

    def account_role(self, name: str, namespace: str) -> str:
        return within(self.of(f"{name}.{namespace.replace('*', 'wildcard')}.sa"), 64)

    def security_group(self, role: Role) -> str:
        return self.of("bastion" if role is Role.BASTION else _ROLES[role])

    def balancer(self, prefix: str) -> str:
        """Return the name of a load balancer or of a target group."""
        name = hashed(f"{prefix}-{self.cluster.replace('.', '-')}", 32)
        return re.sub("-+", "-", name) if self.single_dashes else name

    def volume(self, member: str, etcd: str) -> str:
        return self.of(f"{member}.etcd-{etcd}")

    def key_pair(self, public_key: str) -> str:
        blob = base64.b64decode(public_key.split()[1])
        return f"kubernetes.{self.cluster}-{hashlib.md5(blob, usedforsecurity=False).hexdigest()}"

    @property
    def queue(self) -> str:
        return within(self.cluster.replace(".", "-"), 75) + "-nth"

    @property
    def karpenter_queue(self) -> str:
        return within(self.cluster.replace(".", "-"), 70) + "-karpenter"

    def rule(self, event: str) -> str:
        return f"{within(self.cluster, 38)}-{event}"
