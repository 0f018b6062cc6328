"""Describe an add-on as data: its chart, its values and its controller."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kubewright.spec.model.cluster import ClusterSpec

Values = dict[str, Any]

SYSTEM = "kube-system"


@dataclass(frozen=True)
class Controller:
    """The workload of a chart that calls the cloud's API."""

    workload: str
    """The name of the rendered Deployment or DaemonSet."""
    service_account: str
    permissions: list[dict[str, Any]]
    """What it may do in the cloud, such as the statements of an IAM policy."""
    on_every_node: bool = False
    """Whether it uses the role of whichever node it is on."""


@dataclass(frozen=True)
class GeneratedSecret:
    """A Secret that a chart fills with new keys, unless its values hold the existing ones."""

    name: str
    section: str
    """The top-level value under which the chart takes them."""
    keys: dict[str, str]
    """For each value in that section, its key in the Secret."""


@dataclass(frozen=True)
class Chart:
    name: str
    """Of both the release and the add-on."""
    repository: str
    """An https URL, or an oci one, to which the chart's name is appended."""
    chart: str
    version: str
    namespace: str
    values: Values
    controller: Controller | None = None
    secret: GeneratedSecret | None = None


@dataclass(frozen=True)
class AddOnContext:
    """What is known of a cluster when its add-ons are configured."""

    name: str
    spec: ClusterSpec
    kubernetes: str
    versions: Mapping[str, str]
    control_plane_size: int
    control_plane_taints: tuple[str, ...] = ()
    """The taints that control-plane groups have or once had, as key=value:Effect."""
    autoscales_dns: bool = False
    has_gpus: bool = False
    proxy_variables: Mapping[str, str] = field(default_factory=dict)
    """The environment variables with which a controller reaches the internet."""

    @property
    def replicas(self) -> int:
        """The replicas of a controller with a standby.

        Two on one host would need the same ports.
        """
        return min(2, self.control_plane_size)


@dataclass(frozen=True)
class ChartSource:
    """Where an add-on's chart is published, and the version that a new cluster gets."""

    name: str
    repository: str
    version: str
    chart: str = ""
    """The chart's name, where it differs from the add-on's."""
    namespace: str = SYSTEM
    older_versions: Mapping[int, str] = field(default_factory=dict)
    """By minor version of Kubernetes, the version to use where `version` is too new for it."""

    def configured(
        self, context: AddOnContext, values: Values, controller: Controller | None = None
    ) -> Chart:
        """Return the chart at the cluster's stored version, with these values."""
        version = context.versions[f"chart.{self.name}"]
        return Chart(
            self.name,
            self.repository,
            self.chart or self.name,
            version,
            self.namespace,
            values,
            controller,
        )
