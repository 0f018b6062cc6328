"""Define the StorageClass of volumes that are directories, and what its provisioner may do."""

from __future__ import annotations

from kubewright.addons.rbac import binding, cluster_role
from kubewright.applier.objects import with_metadata
from kubewright.kube.client import Object
from kubewright.node.config.machine import AGENT, Certificate, Daemon
from kubewright.node.config.parts import LOCAL_API, Parts
from kubewright.node.provisioner import NAME

PROVISIONER = "kubewright:provisioner"
_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"


def provisioner(*, for_one_node: bool = False) -> Parts:
    """Return the daemon. One that serves a single node has a user of its own, in a group."""
    user, groups = (
        (f"{PROVISIONER}:${{name}}", [PROVISIONER]) if for_one_node else (PROVISIONER, [])
    )
    return Parts(
        daemons=[Daemon("provisioner", [*AGENT, "provisioner"], needs=[f"{LOCAL_API}/readyz"])],
        certificates=[Certificate("provisioner", "kubernetes", user, ["client"], groups)],
    )


def storage_class(*, for_one_node: bool = False) -> list[Object]:
    default = with_metadata(named_class("local"), annotations={_IS_DEFAULT: "true"})
    if for_one_node:
        default["volumeBindingMode"] = "WaitForFirstConsumer"
    kind = "Group" if for_one_node else "User"
    return [
        cluster_role(
            PROVISIONER,
            ("", ["persistentvolumeclaims"], ["list", "watch"]),
            ("", ["persistentvolumes"], ["list", "watch", "create", "delete"]),
            ("", ["events"], ["create"]),
            ("storage.k8s.io", ["storageclasses"], ["get"]),
        ),
        binding(PROVISIONER, PROVISIONER, kind=kind, name=PROVISIONER),
        default,
    ]


def named_class(name: str) -> Object:
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": NAME,
        "reclaimPolicy": "Delete",
        "volumeBindingMode": "Immediate",
    }
