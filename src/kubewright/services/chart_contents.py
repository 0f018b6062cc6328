"""Work out which objects and hooks a Helm service has, given the release that exists."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kubewright.applier.documents import as_objects, read_objects
from kubewright.errors import Invalid
from kubewright.kube.client import Object
from kubewright.services.chart_output import read_output
from kubewright.services.helm import Helm, HelmFailed
from kubewright.services.hooks import as_hooks, hooks_for, is_hook
from kubewright.services.releases import Release, recorded_hooks
from kubewright.services.rendering import RenderedService
from kubewright.services.service_set import ServiceSet


class EmptyChart(Invalid):
    """With these values, the chart has no objects, no CRDs and no hooks but tests."""


@dataclass(frozen=True)
class ChartContents:
    objects: Sequence[Object] = field(default=(), repr=False)
    hooks: Sequence[Object] = field(default=(), repr=False)
    crds: Sequence[Object] = field(default=(), repr=False)
    """What is in crds/, which is no part of the release."""
    offline: str = ""
    """Why the chart could only be rendered without the cluster, if so."""
    error: str = ""
    """Why it could not be rendered at all, if so. `objects` are then those of the release."""


def operation_for(release: Release | None) -> str:
    """Return what Helm does to bring a release up to date: "install" or "upgrade"."""
    resumed = release and release.resumed
    return "upgrade" if resumed and resumed.status != "uninstalled" else "install"


def expected_contents(
    service_set: ServiceSet, service: RenderedService, release: Release | None
) -> ChartContents:
    """Return the best that is known before the apply, which may bring what the chart demands."""
    crds: list[Object] = []
    try:
        crds = read_objects(service_set.helm.crds(service, service_set.kubernetes))
        if release and release.is_current(service):
            return ChartContents(release.objects, release.hooks, crds)
        try:
            return replace(rendered_contents(service_set, service, release), crds=crds)
        except HelmFailed as error:
            if not service_set.helm.kubeconfig:
                raise
            alone = replace(service_set.helm, kubeconfig=None)
            found = template_contents(alone, service_set.kubernetes, service, release)
            return replace(found, crds=crds, offline=error.message)
    except (HelmFailed, Invalid) as error:
        objects = release.possible_objects if release else []
        return ChartContents(objects, crds=crds, error=error.message)


def rendered_contents(
    service_set: ServiceSet, service: RenderedService, release: Release | None
) -> ChartContents:
    """Return the objects and hooks that Helm would apply now."""
    # Helm previews no upgrade while a killed one is pending.
    if release and not release.abandoned and operation_for(release) == "upgrade":
        record = service_set.helm.preview_upgrade(service)
        objects = list(as_objects(read_output(record.get("manifest", "").encode())))
        found = ChartContents(objects, recorded_hooks(record))
        return _not_empty(found, service_set.helm, service_set.kubernetes, service)
    return template_contents(service_set.helm, service_set.kubernetes, service, release)


def template_contents(
    helm: Helm, version: str, service: RenderedService, release: Release | None
) -> ChartContents:
    """Return the objects and hooks that `helm template` gives."""
    upgrade = operation_for(release) == "upgrade"
    documents = read_output(helm.template(service, version, upgrade=upgrade, hooks=True))
    objects = list(as_objects(each for each in documents if not is_hook(each)))
    return _not_empty(ChartContents(objects, as_hooks(documents)), helm, version, service)


def _not_empty(
    contents: ChartContents, helm: Helm, version: str, service: RenderedService
) -> ChartContents:
    """Refuse a chart that is switched off, since Helm would delete all that its release has."""
    has_hooks = any(hooks_for(each, contents.hooks) for each in ("install", "upgrade", "delete"))
    if contents.objects or has_hooks or read_objects(helm.crds(service, version)):
        return contents
    raise EmptyChart(
        "the chart renders no objects",
        "Check the names of the values that switch it on. To uninstall it, remove the service.",
    )
