"""Choose the version that `upgrade cluster` moves a managed cluster to."""

from __future__ import annotations

from dataclasses import replace

from kubewright.clouds.managed import preflight
from kubewright.clouds.managed.observation import with_retries
from kubewright.errors import NotFound
from kubewright.graph.plan import Action, Change, Difference, Plan
from kubewright.lifecycle.managed.cluster import ManagedCluster
from kubewright.lifecycle.stored.records import checked
from kubewright.spec.document import Document
from kubewright.spec.manifest import Manifest
from kubewright.spec.versions import minor, minor_text


def plan_upgrade(cluster: ManagedCluster, kubernetes: str | None) -> tuple[Plan, Manifest]:
    cloud, name = cluster.cloud, cluster.manifest.name
    observed = cluster.observe()
    if (live := observed.cluster) is None:
        raise NotFound(f"{cloud.title} does not have the cluster {name}.", fix="Build it first.")
    following, running = f"1.{minor(live.version) + 1}", minor_text(live.version)
    offered = with_retries(cloud, lambda: cloud.versions(live))
    documents = cluster.manifest.documents()
    asked = kubernetes or (following if offered is None or following in offered else running)
    documents[0]["spec"]["kubernetesVersion"] = asked
    moved = replace(cluster, manifest=checked(list(map(Document, documents)), cluster.record))
    preflight.check(moved.cloud, observed, ())
    if minor(asked) <= minor(running):
        return Plan(name, ()), cluster.manifest
    change = Change(
        Action.UPDATE, "Versions", name, (Difference("kubernetes", running, minor_text(asked)),)
    )
    # A version that was left to the cloud stays so.
    was_set = cluster.manifest.cluster.kubernetes_version
    return Plan(name, (change,)), moved.manifest if was_set else cluster.manifest
