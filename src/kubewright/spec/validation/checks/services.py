"""Check that each service has one source, and that the services can be put in order."""

from graphlib import CycleError, TopologicalSorter

from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.services import Helm, Service
from kubewright.spec.model.values import choose, describe
from kubewright.spec.validation.checks.draft import Draft
from kubewright.spec.validation.reading import Reading

_SOURCES = ("kustomize", "helm", "manifests", "channel")
_SERVICES = ("spec", "services")


def check_services(draft: Draft) -> None:
    cluster, services = draft.cluster, draft.cluster.spec.services
    for name, service in services.items():
        if cluster.is_valid(*_SERVICES, name):
            _check_source(cluster, name, service)
        for index, other in enumerate(service.depends_on):
            if other not in services and cluster.reached(*_SERVICES, other):
                path = (*_SERVICES, name, "dependsOn", index)
                cluster.report(path, f"{describe(other)} is not a service", choose(other, services))
    try:
        TopologicalSorter({name: each.depends_on for name, each in services.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"goes in a circle: {' -> '.join(cycle)}"
        cluster.report((*_SERVICES, cycle[0], "dependsOn"), message, "Remove one of these links.")


def _check_source(cluster: Reading[ClusterSpec], name: str, service: Service) -> None:
    path, written = (*_SERVICES, name), service.dump()
    sources = [key for key in _SOURCES if key in written]
    if len(sources) != 1:
        message = f"has both {' and '.join(sources)}" if sources else "has no source"
        cluster.report(path, message, "Give it one of kustomize, helm, manifests and channel.")
    elif service.helm:
        for key in ("namespace", "images", "patches"):
            fix = "Move it under helm." if key == "namespace" else "Use the chart's values."
            if key in written:
                cluster.report((*path, key), "cannot be set beside helm", fix)
        _check_chart(cluster, (*path, "helm"), service.helm)
    for index, patch in enumerate(service.patches):
        if (patch.patch is None) == (patch.path is None):
            fix = "Give it one of patch and path."
            cluster.report((*path, "patches", index), "needs exactly one patch", fix)


def _check_chart(cluster: Reading[ClusterSpec], path: tuple[str, ...], helm: Helm) -> None:
    for index, source in enumerate(helm.values_from):
        if sorted(source.dump()) not in (["file"], ["sops"], ["env", "path"]):
            fix = "Give it file, or sops, or both env and path."
            cluster.report((*path, "valuesFrom", index), "needs exactly one source", fix)
    if helm.is_remote and not helm.version:
        fix = "Add it, so that every environment gets the same chart."
        cluster.report((*path, "version"), "is required for a chart from a repository", fix)
    elif helm.version and not helm.is_remote:
        fix = "Add the chart's repository or, if the chart is a path, remove the version."
        cluster.report((*path, "version"), "is set for a chart that has no repository", fix)
