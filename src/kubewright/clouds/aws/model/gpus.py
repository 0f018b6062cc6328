"""Find the groups whose instances have NVIDIA GPUs, and give their nodes a label and a taint."""

from __future__ import annotations

from kubewright.addons.nvidia import LABELS, TAINT
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.labels import parse_taint
from kubewright.spec.model.roles import Role

DRIVER_BRANCH = "nvidia-driver"
# With it, the autoscaler waits for a new node's GPUs, instead of launching another node.
_ACCELERATOR = {"k8s.amazonaws.com/accelerator": "nvidia"}


def has_gpus(context: ModelContext, group: InstanceGroupSpec) -> bool:
    if (
        group.role is Role.BASTION
        or not context.spec.for_group(group).containerd.nvidia_gpu.enabled
    ):
        return False
    return "nvidia" in context.aws_status.type_traits[group.machine_types[0]]


def with_gpus(context: ModelContext, group: InstanceGroupSpec) -> InstanceGroupSpec:
    """Return the group with nvidiaGPU on only if it has GPUs, and then labelled and tainted."""
    merged = context.spec.for_group(group).containerd.nvidia_gpu
    if not merged.enabled:
        return group
    package = merged.package or f"nvidia-driver-{context.status.versions[DRIVER_BRANCH]}-server"
    gpu = merged.model_copy(update={"enabled": has_gpus(context, group), "package": package})
    update: dict[str, object] = {
        "containerd": group.containerd.model_copy(update={"nvidia_gpu": gpu})
    }
    if gpu.enabled:
        update["node_labels"] = LABELS | _ACCELERATOR | group.node_labels
        if all(parse_taint(each).key != parse_taint(TAINT).key for each in group.taints):
            update["taints"] = [*group.taints, TAINT]
    return group.model_copy(update=update)
