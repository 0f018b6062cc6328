"""Render the add-ons that come from charts, for a cloud whose machines read no state store.

On AWS the control plane does this itself. Here the apply does, and so a plan shows their objects.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from kubewright.addons import networks
from kubewright.addons.cert_manager import cert_manager
from kubewright.addons.chart import AddOnContext
from kubewright.addons.coredns import autoscaler
from kubewright.addons.monitoring import metrics_server, problem_detector
from kubewright.addons.releases import for_agent
from kubewright.addons.snapshots import snapshot_controller
from kubewright.addons.sources import SOURCES, chart_versions
from kubewright.binaries.cache import cached
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.events import Listener, step
from kubewright.kube.client import Object
from kubewright.node.agent.charts import Release, render
from kubewright.node.config.etcd import members
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.services.tools import binary
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.roles import Role


def newest_chart_versions(manifest: Manifest, kubernetes: str) -> dict[str, str]:
    """Return the version of each chart that the spec enables."""
    versions = chart_versions(SOURCES, kubernetes) | {"kubernetes": kubernetes}
    return {f"chart.{name}": each["version"] for name, each in releases(manifest, versions).items()}


def add_on_context(manifest: Manifest, versions: Mapping[str, str]) -> AddOnContext:
    groups = (each for each in manifest.groups.values() if each.role is Role.CONTROL_PLANE)
    # On the local cloud no add-on has to run before the workers can.
    has_network = has_feature(manifest.cluster.cloud_provider, Feature.NODE_ADD_ONS)
    return AddOnContext(
        manifest.name,
        manifest.cluster,
        versions["kubernetes"],
        versions,
        len(members(manifest)),
        tuple(sorted({taint for each in groups for taint in each.taints})) if has_network else (),
        autoscales_dns=bool(manifest.cluster.kube_dns.autoscale),
    )


def releases(manifest: Manifest, versions: Mapping[str, str]) -> dict[str, Release]:
    context = add_on_context(manifest, versions)
    charts = [each(context) for each in (snapshot_controller, metrics_server, cert_manager)]
    if has_feature(manifest.cluster.cloud_provider, Feature.NODE_ADD_ONS):
        charts = [
            *networks.charts(context),
            *charts,
            problem_detector(context),
            autoscaler(context),
        ]
    return {chart.name: for_agent(context, chart, "") for chart in charts if chart}


def chart_objects(
    manifest: Manifest, versions: Mapping[str, str], listener: Listener
) -> Iterator[Object]:
    """Yield the charts' objects. They are cached, so only the first plan needs a network."""
    kubernetes, mirror = versions["kubernetes"], manifest.cluster.assets.file_repository
    for name, release in releases(manifest, versions).items():
        digest = hashlib.sha256(json.dumps([release, kubernetes]).encode()).hexdigest()[:16]
        fill = partial(_render, name, release, kubernetes, mirror, listener)
        file = cached(f"add-ons/{name}-{digest}", fill) / "objects.json"
        yield from json.loads(file.read_bytes())


def _render(
    name: str,
    release: Release,
    kubernetes: str,
    mirror: str | None,
    listener: Listener,
    directory: Path,
) -> None:
    helm = str(binary("helm", listener))
    with step(listener, f"Fetching the chart {name} {release['version']}"):
        try:
            objects = render(name, release, kubernetes, mirror, helm)
        except KubewrightError as error:
            source = mirror or release["repository"]
            # So a plan goes on without it, as it must before `terraform destroy`.
            raise TemporaryError(
                f"could not get the add-on {name} from {source}: {error.message}",
                fix="Try again with a network, or turn the add-on off.",
            ) from error
    (directory / "objects.json").write_text(json.dumps(objects))
