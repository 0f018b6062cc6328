"""Preview a cluster's services without its keys, and with at most a read-only login to it."""

from __future__ import annotations

from dataclasses import replace

from kubewright.errors import InvalidInput, Problem, TemporaryError
from kubewright.graph.plan import Plan
from kubewright.kube.client import Untrusted
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.stored import redacted_renderings, renderings
from kubewright.services import redacted
from kubewright.services.helm import Helm
from kubewright.services.read_only_plan import Redacted, plan_read_only
from kubewright.services.rendering import Rendering
from kubewright.services.sources import ServiceSource
from kubewright.store.record import Result


def plan_services_read_only(cluster: Cluster, *, from_files: bool) -> Plan:
    """Return the services' changes. Unless `from_files`, only their drift can be seen."""
    name, record = cluster.manifest.name, cluster.record
    before = redacted_renderings.read_all(cluster.store) if record else {}
    after = _rendered(cluster, before) if from_files else before
    if not (record and record.applied) or not any(
        each.objects for each in (*before.values(), *after.values())
    ):
        return plan_read_only(name, before, after, None)
    warnings = []
    if record.result != Result.APPLIED and before:
        warnings.append(
            f"No apply of generation {record.generation} has finished, so the cluster may lack "
            "some of what the preview compares with."
        )
    try:
        cluster.client.get("/api/v1")
        found = plan_read_only(name, before, after, cluster.client)
    except (TemporaryError, Untrusted) as error:
        found = plan_read_only(name, before, after, None)
        warnings.append(f"Services were compared only with their last apply: {error.message}.")
        found = replace(found, unobserved=f"{found.unobserved} {warnings[-1]}".strip())
    return replace(found, warnings=(*found.warnings, *warnings))


def _rendered(cluster: Cluster, before: Redacted) -> Redacted:
    manifest, record = cluster.manifest, cluster.record
    helm = Helm(cluster.context.listener, cluster.context.clock)
    applied = record.applied[0]["spec"].get("services", {}) if record and record.applied else {}
    found, problems = dict[str, Rendering](), list[Problem]()
    for name, service in manifest.cluster.services.items():
        source = ServiceSource(manifest, name, helm)
        is_fetched = name in before and record is not None and record.result == Result.APPLIED
        is_fetched = is_fetched and renderings.has_same_remote_chart(service, applied.get(name, {}))
        try:
            chart = before[name].chart_archive if is_fetched else source.chart(dict)
            found[name] = source.render_without_secrets(chart, cluster.kubernetes)
        except InvalidInput as error:
            problems += error.problems
    if problems:
        raise InvalidInput(problems)
    renderings.check_apart(manifest, found, cluster.add_ons())
    served = tuple(sorted({version for each in before.values() for version in each.api_versions}))
    return {
        service.name: redacted.for_preview(
            service, cluster.id, replace(helm, api_versions=served), cluster.kubernetes
        )
        for service in replace(cluster, rendered=found).service_set(running=False).services
    }
