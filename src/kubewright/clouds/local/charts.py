"""Render the add-ons that come from charts.

A cloud's control plane does this itself. Here the apply does, since it is on the same machine,
and so a plan shows their objects.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from kubewright.addons.cert_manager import cert_manager
from kubewright.addons.chart import AddOnContext
from kubewright.addons.monitoring import metrics_server
from kubewright.addons.releases import for_agent
from kubewright.addons.snapshots import snapshot_controller
from kubewright.addons.sources import SOURCES, chart_versions
from kubewright.binaries.cache import cached
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.events import Listener, step
from kubewright.kube.client import Object
from kubewright.node.agent.charts import Release, render
from kubewright.node.config.etcd import members
from kubewright.services.tools import binary
from kubewright.spec.manifest import Manifest


def newest_chart_versions(manifest: Manifest, kubernetes: str) -> dict[str, str]:
    """Return the version of each chart that the spec enables."""
    versions = chart_versions(SOURCES, kubernetes) | {"kubernetes": kubernetes}
    return {f"chart.{name}": each["version"] for name, each in releases(manifest, versions).items()}


def releases(manifest: Manifest, versions: Mapping[str, str]) -> dict[str, Release]:
    context = AddOnContext(
        manifest.name, manifest.cluster, versions["kubernetes"], versions, len(members(manifest))
    )
    charts = (each(context) for each in (snapshot_controller, metrics_server, cert_manager))
    return {chart.name: for_agent(context, chart, "") for chart in charts if chart}


def chart_objects(
    manifest: Manifest, versions: Mapping[str, str], listener: Listener
) -> Iterator[Object]:
    """Yield the charts' objects. They are cached, so only the first plan needs a network."""
    kubernetes = versions["kubernetes"]
    for name, release in releases(manifest, versions).items():
        digest = hashlib.sha256(json.dumps([release, kubernetes]).encode()).hexdigest()[:16]
        fill = partial(_render, name, release, kubernetes, listener)
        file = cached(f"add-ons/{name}-{digest}", fill) / "objects.json"
        yield from json.loads(file.read_bytes())


def _render(
    name: str, release: Release, kubernetes: str, listener: Listener, directory: Path
) -> None:
    helm = str(binary("helm", listener))
    with step(listener, f"Fetching the chart {name} {release['version']}"):
        try:
            objects = render(name, release, kubernetes, None, helm)
        except KubewrightError as error:
            # So a plan goes on without it, as it must before `terraform destroy`.
            raise TemporaryError(
                f"could not get the add-on {name} from {release['repository']}: {error.message}",
                fix="Try again with a network, or turn the add-on off.",
            ) from error
    (directory / "objects.json").write_text(json.dumps(objects))
