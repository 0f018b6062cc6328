"""Choose what `upgrade cluster` moves in a managed cluster."""

from __future__ import annotations

from dataclasses import replace

from kubewright.clouds.managed import preflight, steps
from kubewright.clouds.managed.observation import with_retries
from kubewright.errors import NotFound
from kubewright.graph.plan import Action, Change, Difference, Plan
from kubewright.lifecycle.managed.cluster import ManagedCluster
from kubewright.lifecycle.stored.records import checked
from kubewright.spec.document import Document
from kubewright.spec.manifest import Manifest
from kubewright.spec.versions import minor, minor_text


def plan_upgrade(cluster: ManagedCluster, kubernetes: str | None) -> tuple[Plan, Manifest]:
    """Return the next minor version or, while anything trails this one, what catches up."""
    cloud, name = cluster.cloud, cluster.manifest.name
    observed = cluster.observe()
    if (live := observed.cluster) is None:
        raise NotFound(f"{cloud.title} does not have the cluster {name}.", fix="Build it first.")
    following, running = f"1.{minor(live.version) + 1}", minor_text(live.version)
    pools = list(steps.pool_upgrades(cloud, live, observed.pools))
    add_ons = list(steps.add_on_updates(cloud, live, running))
    was_moved = cloud.managed_status.add_ons_version not in ("", running)
    offered = with_retries(cloud, lambda: cloud.versions(live))
    moves_on = (offered is None or following in offered) and not (pools or (add_ons and was_moved))
    documents = cluster.manifest.documents()
    asked = kubernetes or (following if moves_on else running)
    documents[0]["spec"]["kubernetesVersion"] = asked
    moved = replace(cluster, manifest=checked(list(map(Document, documents)), cluster.record))
    preflight.check(moved.cloud, observed, ())
    manifest = cluster.manifest
    if minor(asked) > minor(running):
        found = [Difference("kubernetes", running, minor_text(asked))]
        # A version that was left to the cloud stays so.
        manifest = moved.manifest if manifest.cluster.kubernetes_version else manifest
    else:
        due = (*pools, *add_ons, *steps.image_updates(cloud, live, observed.pools))
        found = [
            replace(each, field=f"{step.change.kind} {step.change.name}")
            for step in due
            for each in step.change.differences
        ]
        if was_moved and cloud.add_on_objects(running):
            found.append(Difference("add-ons", cloud.managed_status.add_ons_version, running))
    changes = (Change(Action.UPDATE, "Versions", name, tuple(found)),) if found else ()
    return Plan(name, changes), manifest
