"""The form in which the store hands a chart to the agent, which renders and applies it."""

from __future__ import annotations

from dataclasses import asdict

from kubewright.addons.chart import AddOnContext, Chart, Values
from kubewright.addons.sources import CERT_MANAGER
from kubewright.addons.values import bootstrap_tolerations
from kubewright.node.host.egress import image_mirror


def for_agent(context: AddOnContext, chart: Chart, role: str) -> Values:
    """Return what the agent needs to render a chart. `role` is its IRSA role's ARN, or empty."""
    release: Values = {
        "repository": chart.repository,
        "chart": chart.chart,
        "version": chart.version,
        "namespace": chart.namespace,
        "values": chart.values,
    }
    if chart.secret:
        release["secret"] = asdict(chart.secret)
    if chart.controller and not chart.controller.on_every_node:
        release |= {"controller": chart.controller.workload, "role": role}
        if not role:
            release["tolerations"] = bootstrap_tolerations(context)
    if context.proxy_variables and (chart.controller or chart.name == CERT_MANAGER.name):
        release["environment"] = dict(context.proxy_variables)
    assets = context.spec.assets
    if assets.container_proxy or assets.container_registry:
        release["imageMirror"] = asdict(image_mirror(context.spec))
    return release
