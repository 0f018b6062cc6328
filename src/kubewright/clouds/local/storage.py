"""The default StorageClass, whose volumes are directories that every node of the cluster sees."""

from __future__ import annotations

from kubewright.addons.rbac import binding, cluster_role
from kubewright.applier.objects import with_metadata
from kubewright.clouds.local.runtime.provisioner import NAME
from kubewright.kube.client import Object
from kubewright.node.config.machine import AGENT, Certificate, Daemon
from kubewright.node.config.parts import LOCAL_API, Parts

_USER = "kubewright:provisioner"
_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"


def provisioner() -> Parts:
    command = [*AGENT, "provisioner"]
    return Parts(
        daemons=[Daemon("provisioner", command, needs=[f"{LOCAL_API}/readyz"])],
        certificates=[Certificate("provisioner", "kubernetes", _USER, ["client"])],
    )


def storage_class() -> list[Object]:
    return [
        cluster_role(
            _USER,
            ("", ["persistentvolumeclaims"], ["list", "watch"]),
            ("", ["persistentvolumes"], ["list", "watch", "create", "delete"]),
            ("", ["events"], ["create"]),
            ("storage.k8s.io", ["storageclasses"], ["get"]),
        ),
        binding(_USER, _USER, kind="User", name=_USER),
        with_metadata(named_class("local"), annotations={_IS_DEFAULT: "true"}),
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
