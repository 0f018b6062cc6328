"""Settings that the controller manager, the scheduler or kube-proxy rejects at startup."""

import re
from collections.abc import Iterator

from kubewright.errors import Problem
from kubewright.spec.model.components.controller_manager import KubeControllerManager
from kubewright.spec.model.components.kube_proxy import KubeProxy
from kubewright.spec.model.components.scheduler import KubeScheduler
from kubewright.spec.validation.startup import gates
from kubewright.spec.validation.startup.settings import Settings, seconds

# client-go stretches each retry by up to this factor.
_JITTER = 1.2


def check_manager(settings: Settings[KubeControllerManager]) -> Iterator[Problem]:
    """Report what kube-controller-manager would reject."""
    manager = settings.values
    yield from check_scheduler(settings)
    for index, entry in enumerate(manager.controllers):
        if entry != "*":
            name = entry.removeprefix("-")
            yield from settings.missing("controller", name, "controller", ("controllers", index))
    if manager.controllers and all(entry.startswith("-") for entry in manager.controllers):
        fix = 'Start the list with "*", which stands for the default controllers.'
        yield settings.problem("controllers", "would run no controller at all", fix)
    if seconds(manager.attach_detach_reconcile_sync_period or "1m") < 1:
        key = "attachDetachReconcileSyncPeriod"
        yield settings.problem(key, "is less than a second", "Use 1s or more.")
    for key in ("concurrentHorizontalPodAustoscalerSyncs", "concurrentJobSyncs"):
        if manager.dump().get(key) == 0:
            yield settings.problem(key, "cannot be 0", "Use 1 or more.")


def check_scheduler(settings: Settings[KubeScheduler | KubeControllerManager]) -> Iterator[Problem]:
    """Report a bad client rate limit or leader election, which the two components share."""
    if settings.values.kube_api_burst == 0 and settings.values.kube_api_qps != 0:
        yield settings.problem("kubeAPIBurst", "cannot be 0", "Use 1 or more.")
    election = settings.values.leader_election
    lease = election.leader_elect_lease_duration or "15s"
    renew = election.leader_elect_renew_deadline_duration or "10s"
    retry = election.leader_elect_retry_period or "2s"
    ordered = seconds(lease) > seconds(renew) > _JITTER * seconds(retry) > 0
    if election.leader_elect is not False and not ordered:
        yield settings.problem(
            "leaderElection",
            f"a lease of {lease}, a renew deadline of {renew} and a retry period of {retry} "
            "do not fit together",
            "Make the lease longer than the renew deadline, that longer than "
            f"{_JITTER} retry periods, and the retry period longer than 0.",
        )


def check_proxy(settings: Settings[KubeProxy]) -> Iterator[Problem]:
    """Report what kube-proxy would reject."""
    if settings.values.proxy_mode == "nftables":
        yield from gates.require(settings, "NFTablesProxyMode", "proxyMode")
    if re.fullmatch(r"([^:]+|\[.+\]):0+", settings.values.metrics_bind_address or ""):
        yield settings.problem("metricsBindAddress", "cannot have port 0", "Use 1 to 65535.")
