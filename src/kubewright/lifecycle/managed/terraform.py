"""Check and record what the generated Terraform code of a managed cluster depends on."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from kubewright.clouds.managed import preflight, steps
from kubewright.clouds.managed.faults import as_problems
from kubewright.clouds.managed.observation import with_retries
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.errors import Conflict, InvalidInput
from kubewright.events import Notice
from kubewright.graph.plan import Action
from kubewright.lifecycle.managed.cluster import ManagedCluster
from kubewright.lifecycle.stored.records import applied_manifest
from kubewright.store.status import ClusterStatus


def status_for_code(cluster: ManagedCluster) -> ClusterStatus:
    """Return the status that the code depends on, or raise if that code would do harm.

    Only a hand-over asks the cloud, so the code of other clusters needs no credentials.
    """
    if not (record := cluster.record) or not record.applied:
        return _named(cluster, cluster.cloud.managed_status, ()).merged_into(cluster.status)
    applied = replace(cluster, manifest=applied_manifest(record), status=record.status)
    status = cluster.cloud.managed_status
    if status.cloud_id and not cluster.status.terraform:
        status = _hand_over(cluster)
    else:
        _check_fixed(applied, cluster)
    # An import block for a resource that the code no longer has is an error.
    written = {(block.type, block.name) for block in cluster.cloud.module().blocks}
    imports = {k: v for k, v in status.terraform_import_ids.items() if (k.type, k.name) in written}
    largest = _largest_sizes(applied, cluster)
    status = replace(status, terraform_import_ids=imports, terraform_largest_sizes=largest)
    return _named(cluster, status, applied.manifest.groups).merged_into(cluster.status)


def _named(cluster: ManagedCluster, status: ManagedStatus, known: Collection[str]) -> ManagedStatus:
    """Return the status with the cloudName of each new group as the name of its first pool."""
    names = dict(status.terraform_pool_names)
    for pool in cluster.cloud.desired_pools:
        if pool.name != pool.group and pool.group not in known:
            names |= dict.fromkeys((pool.group, cluster.cloud.derived_name(pool)), pool.name)
    return replace(status, terraform_pool_names=names)


def check_not_imported(cluster: ManagedCluster) -> None:
    """Raise for an imported cluster, which has settings that code from its spec would reset."""
    status = cluster.cloud.managed_status
    # Older records lack imported_id. Whatever else stores a cluster's id also sets the time.
    if status.cloud_id and (
        status.imported_id == status.cloud_id or status.create_requested_at is None
    ):
        raise Conflict(
            f"Cluster {cluster.manifest.name} was imported, so it has settings that its spec "
            "cannot say. Terraform code written from the spec would reset them.",
            fix="Apply it with `--target direct`, or manage it from Terraform with the "
            "kubewright_cluster resource.",
        )


def check_overrides(cluster: ManagedCluster) -> None:
    """Raise for each override that the cloud's provider has no known argument for."""
    cloud, manifest = cluster.cloud, cluster.manifest
    own = cloud.cluster_overrides.terraform_faults(manifest.cluster)
    if problems := as_problems(manifest, own, cloud.pool_overrides.terraform_faults):
        raise InvalidInput(problems)


def _check_fixed(applied: ManagedCluster, cluster: ManagedCluster) -> None:
    cloud, before = cluster.cloud, applied.cloud.desired
    changes = cloud.changed_settings(before, cloud.desired)
    if problems := list(preflight.fixed_problems(cloud, before, changes)):
        raise InvalidInput(problems)


def _hand_over(cluster: ManagedCluster) -> ManagedStatus:
    """Return the names and the import IDs of what exists, so that Terraform replaces none of it."""
    cloud = cluster.cloud
    observed = cluster.observe()
    due = steps.steps(cloud, observed)
    preflight.check(cloud, observed, due)
    if (live := observed.cluster) is None:
        return replace(cloud.managed_status, terraform_pool_names={}, terraform_import_ids={})
    for change in (step.change for step in due if step.change.action is Action.DELETE):
        raise Conflict(
            f"Cluster {cluster.manifest.name} cannot be handed over to Terraform while its spec "
            f"replaces or removes the pool {change.name}.",
            fix="Apply the spec without `--target terraform` first.",
        )
    pools = {group: pool for pool in observed.pools if (group := cloud.group_of(pool))}
    names = {}
    for want in (each for each in cloud.desired_pools if each.group in pools):
        names[want.group] = names[cloud.derived_name(want)] = pools[want.group].name
    found = with_retries(cloud, lambda: cloud.find_import_ids(live, pools))
    return replace(cloud.managed_status, terraform_pool_names=names, terraform_import_ids=found)


def _largest_sizes(applied: ManagedCluster, cluster: ManagedCluster) -> dict[str, int]:
    """Return each group's highest maxSize, and warn of pools that have yet to shrink."""
    name, stored = cluster.manifest.name, cluster.cloud.managed_status.terraform_largest_sizes
    largest = {}
    for group, spec in cluster.manifest.groups.items():
        before = applied.manifest.groups.get(group, spec).maximum
        largest[group] = max(stored.get(group, 0), before, spec.maximum)
        if largest[group] > spec.maximum:
            text = (
                f"Group {group} has a lower maxSize. Before `terraform apply`, run `kubewright "
                f"reconcile cluster {name} --yes`, which drains and removes the surplus nodes."
            )
            cluster.context.listener(Notice(text, warning=True))
    return largest
