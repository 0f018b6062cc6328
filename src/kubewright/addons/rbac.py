"""Define the RBAC roles and bindings of the cluster's own components."""

from __future__ import annotations

from collections.abc import Sequence

from kubewright.kube.client import Object
from kubewright.node.config.api_server import KUBELET_CLIENT
from kubewright.node.config.network_policy import API_USER
from kubewright.pki.certificates import ADMIN_GROUP

_GROUP = "rbac.authorization.k8s.io"


def cluster_role(name: str, *rules: tuple[str, Sequence[str], Sequence[str]]) -> Object:
    """Return a ClusterRole.

    Each rule is an API group, its resources and the verbs allowed on them.
    """
    return {
        "apiVersion": f"{_GROUP}/v1",
        "kind": "ClusterRole",
        "metadata": {"name": name},
        "rules": [
            {"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)}
            for group, resources, verbs in rules
        ],
    }


def binding(name: str, role: str, /, **subject: str) -> Object:
    return {
        "apiVersion": f"{_GROUP}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": _GROUP, "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    }


def access() -> list[Object]:
    return [
        binding(ADMIN_GROUP, "cluster-admin", kind="Group", name=ADMIN_GROUP),
        binding(
            "kubewright:kubelet-client",
            "system:kubelet-api-admin",
            kind="User",
            name=KUBELET_CLIENT,
        ),
    ]


def network_policy_access() -> list[Object]:
    role = cluster_role(
        API_USER,
        ("", ["namespaces", "pods"], ["list", "watch"]),
        ("networking.k8s.io", ["networkpolicies"], ["list", "watch"]),
    )
    return [role, binding(API_USER, API_USER, kind="User", name=API_USER)]
