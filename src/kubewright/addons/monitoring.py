"""The add-ons that measure and watch nodes."""

from __future__ import annotations

from kubewright.addons.chart import AddOnContext, Chart
from kubewright.addons.sources import METRICS_SERVER, NODE_PROBLEM_DETECTOR
from kubewright.addons.values import given, image, resources_or, spread


def metrics_server(context: AddOnContext) -> Chart | None:
    spec = context.spec.metrics_server
    if not spec.enabled:
        return None
    values = {
        "image": image(spec.image),
        "args": ["--kubelet-insecure-tls"] if spec.insecure else [],
        # While no pod answers for its API, discovery fails and namespaces cannot be deleted.
        "replicas": 2,
        "topologySpreadConstraints": spread("metrics-server"),
        "podDisruptionBudget": {"enabled": True, "maxUnavailable": 1},
    }
    return METRICS_SERVER.configured(context, given(values))


def problem_detector(context: AddOnContext) -> Chart | None:
    spec = context.spec.node_problem_detector
    if not spec.enabled:
        return None
    values = {
        "image": image(spec.image),
        # The chart's own list also watches Docker, which no node has.
        "settings": {
            "log_monitors": ["/config/kernel-monitor.json", "/config/readonly-monitor.json"]
        },
        "resources": resources_or(spec, "20m", "100Mi"),
        # The chart's default leaves out nodes with a NoExecute taint.
        "tolerations": [{"operator": "Exists"}],
    }
    return NODE_PROBLEM_DETECTOR.configured(context, given(values))
