"""List the add-ons that a cluster on AWS gets."""

from __future__ import annotations

from collections.abc import Callable

from kubewright.addons import coredns, kindnet, nvidia
from kubewright.addons.chart import Chart, Values
from kubewright.addons.monitoring import metrics_server, problem_detector
from kubewright.addons.networks import network_objects
from kubewright.addons.node_local_dns import node_local_dns
from kubewright.addons.snapshots import snapshot_controller
from kubewright.addons.sources import SOURCES, chart_versions
from kubewright.clouds.aws.add_ons import networks, nodes, pod_identity, storage, traffic
from kubewright.clouds.aws.add_ons.authenticator import authenticator
from kubewright.clouds.aws.add_ons.context import AwsAddOnContext
from kubewright.clouds.aws.add_ons.sources import AWS_SOURCES, IMAGES_BY_MINOR
from kubewright.spec.versions import minor

# Each comes after those whose kinds it uses.
_AFTER_THE_NETWORK: tuple[Callable[[AwsAddOnContext], Chart | None], ...] = (
    nodes.cloud_controller,
    snapshot_controller,
    storage.ebs_driver,
    nodes.termination_handler,
    nodes.autoscaler,
    nodes.karpenter,
    nvidia.device_plugin,
    coredns.autoscaler,
    metrics_server,
    problem_detector,
    traffic.external_dns,
    traffic.cert_manager_with_route53,
    traffic.load_balancer_controller,
)


def versions(kubernetes: str) -> dict[str, str]:
    """Return the version of every add-on, whether or not a cluster has it."""
    of_charts = chart_versions((*SOURCES, *AWS_SOURCES), kubernetes)
    return of_charts | IMAGES_BY_MINOR[minor(kubernetes)] | kindnet.VERSIONS


def charts(context: AwsAddOnContext) -> list[Chart]:
    """Return the cluster's charts, in the order in which to apply them."""
    others = (add_on(context) for add_on in _AFTER_THE_NETWORK)
    return networks.charts(context) + [chart for chart in others if chart]


def objects(context: AwsAddOnContext) -> list[Values]:
    """Return the objects that are in no chart."""
    return [
        *network_objects(context),
        *kindnet.kindnet(context),
        *nodes.cloud_controller_config(context),
        *nvidia.runtime_class(context),
        *storage.objects(context),
        *node_local_dns(context.spec),
        *authenticator(context),
        *pod_identity.webhook(context),
    ]
