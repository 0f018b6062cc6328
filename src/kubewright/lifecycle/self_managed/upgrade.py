"""Choose the versions that `upgrade cluster` moves a self-managed cluster to."""

from __future__ import annotations

from kubewright.graph.plan import Action, Change, Plan, differences
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.stored.records import checked, version
from kubewright.registry import descriptor_of
from kubewright.spec.document import Document
from kubewright.spec.manifest import Manifest
from kubewright.spec.versions import minor, release_numbers


def plan_upgrade(cluster: SelfManagedCluster, kubernetes: str | None) -> tuple[Plan, Manifest]:
    record, versions = cluster.store.read(), cluster.status.versions
    offered = descriptor_of(cluster.manifest.cluster.cloud_provider).kubernetes_versions
    running = record.status.kubernetes
    reachable = [each for each in offered if 0 <= minor(each) - minor(running) <= 1]
    documents = cluster.manifest.documents()
    was_set = "kubernetesVersion" in documents[0]["spec"]
    documents[0]["spec"]["kubernetesVersion"] = kubernetes or (reachable or [running])[-1]
    manifest = checked([Document(data) for data in documents], record)
    newest = {"kubernetes": version(manifest, None if kubernetes in offered else record)}
    newest |= cluster.cloud.newest_versions(manifest, newest["kubernetes"], cluster.status)
    warnings: tuple[str, ...] = ()
    if record.applied and (
        reason := _why_etcd_stays(cluster, record.status.versions["etcd"], newest["etcd"])
    ):
        del newest["etcd"]
        warnings = (f"etcd stays at {versions['etcd']}: {reason}.",)
    found = differences({key: versions.get(key) for key in newest}, newest)
    changes = (Change(Action.UPDATE, "Versions", manifest.name, tuple(found)),) if found else ()
    # A version that was left to Kubewright stays so.
    moves = was_set and newest["kubernetes"] != cluster.status.kubernetes
    return Plan(manifest.name, changes, warnings), manifest if moves else cluster.manifest


def _why_etcd_stays(cluster: SelfManagedCluster, applied: str, offered: str) -> str:
    """Explain why etcd cannot move to the offered version, or return nothing if it can."""
    if release_numbers(offered) < release_numbers(applied):
        return f"this release of Kubewright has {offered}, and etcd is never downgraded"
    if release_numbers(offered)[:2] == release_numbers(applied)[:2]:
        return ""
    # A roll that was cut short leaves members behind the applied version.
    members = (each for each in cluster.fleet.machines() if each.control_plane)
    running = (cluster.fleet.config_of(each).versions["etcd"] for each in members)
    major, oldest, _ = min(map(release_numbers, (applied, *running)))
    if release_numbers(offered)[:2] == (major, oldest + 1):
        return ""
    return (
        f"this release of Kubewright has {offered}, and etcd moves one minor version at a time. "
        f"Bring every member to {major}.{oldest + 1} first, with a release that has that version"
    )
