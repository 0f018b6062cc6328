"""Apply a cluster's services, on any cloud, once its API serves."""

from __future__ import annotations

from collections.abc import Callable

from kubewright.clock import finish, wait_until
from kubewright.graph.data_loss import check_during_apply
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.stored import redacted_renderings
from kubewright.services.apply import apply_services
from kubewright.services.plan import plan_services


def deliver_services(
    cluster: Cluster, check_lock: Callable[[], None], timeout: float, *, replan: bool
) -> None:
    """Apply the services. `replan` first makes up for a plan that could not compare them."""
    service_set, clock = cluster.service_set(), cluster.context.clock

    def check() -> None:
        plan = plan_services(cluster.manifest.name, service_set, cluster.client)
        check_during_apply(plan.data_losses, cluster.allow_data_loss)

    if replan:
        wait_until(check, goal="the API", timeout=timeout, clock=clock)
    redacted_renderings.store_before_apply(cluster.store, cluster.id, service_set)
    finish(apply_services(service_set, cluster.client, timeout, check_lock), clock)
    redacted_renderings.store_after_apply(cluster.store, cluster.id, service_set, cluster.client)
