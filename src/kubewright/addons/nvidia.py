"""Configure NVIDIA's device plugin, and the RuntimeClass of pods that use a GPU."""

from __future__ import annotations

from kubewright.addons.chart import AddOnContext, Chart, Values
from kubewright.addons.sources import NVIDIA_DEVICE_PLUGIN
from kubewright.addons.values import given, image, resources, tolerations

_SELECTOR = {"kops.k8s.io/gpu": "1"}
LABELS = _SELECTOR | {"nvidia.com/gpu.present": "true"}
"""kOps' label for a node with GPUs, and the one that the chart's affinity asks for."""
TAINT = "nvidia.com/gpu:NoSchedule"
_RUNTIME = "nvidia"


def device_plugin(context: AddOnContext) -> Chart | None:
    if not context.has_gpus:
        return None
    values = {
        "image": image(context.spec.containerd.nvidia_gpu.image),
        "runtimeClassName": _RUNTIME,
        "resources": resources("10m", "32Mi"),
        # A group may have taints of its own, and without the plugin its GPUs would be of no use.
        "tolerations": [{"operator": "Exists"}],
    }
    return NVIDIA_DEVICE_PLUGIN.configured(context, given(values))


def runtime_class(context: AddOnContext) -> list[Values]:
    if not context.has_gpus:
        return []
    return [
        {
            "apiVersion": "node.k8s.io/v1",
            "kind": "RuntimeClass",
            "metadata": {"name": _RUNTIME},
            "handler": _RUNTIME,
            "scheduling": {"nodeSelector": _SELECTOR, "tolerations": tolerations([TAINT])},
        }
    ]
