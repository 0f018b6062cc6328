"""Name the parts of a cluster that no test has ever started, for its plan."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.model.gpus import has_gpus


def warnings(context: ModelContext) -> Iterator[str]:
    spec, groups = context.spec, context.manifest.groups.values()
    never_started = {
        "Karpenter is experimental: its controller": spec.karpenter.enabled,
        "IPv6 is experimental: a cluster with Cilium, Calico or AWS' NAT64": spec.is_ipv6,
        "kindnet is experimental: it": spec.pod_network == "kindnet",
        "nvidiaGPU is experimental: a node with a GPU": any(has_gpus(context, g) for g in groups),
    }
    for start in (start for start, is_used in never_started.items() if is_used):
        yield f"{start} has never started in Kubewright's tests. See docs/verification.md."
