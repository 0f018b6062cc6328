"""The agent's tasks after the boot. Each has a thread, and is retried when it fails."""

from __future__ import annotations

import json
import socket
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kubewright.files import write_atomically
from kubewright.node.agent import certificates
from kubewright.node.agent.annotation import FAILING_DAEMONS, Annotation
from kubewright.node.agent.console import FAILS, RECOVERS, error_text, log
from kubewright.node.agent.dns_check import DnsCheck
from kubewright.node.agent.host import Host
from kubewright.node.agent.join_client import join
from kubewright.node.agent.platform import HostPlatform, PeriodicTask
from kubewright.node.agent.store_layout import KNOWN_SERVERS, api_servers
from kubewright.node.balancer import Balancer, ReadyServers
from kubewright.node.config.machine import (
    API_PORT,
    CLIENT_PORTS,
    CONFIG,
    FACTS,
    FORWARDED_ETCDS,
    Facts,
    MachineConfig,
)
from kubewright.node.init.interface import InitSystem
from kubewright.node.init.systemd import Systemd


class _Jobs:
    def __init__(self) -> None:
        self.problems: dict[str, str] = {}

    def every(self, seconds: float, what: str, work: Callable[[], None]) -> None:
        def repeat() -> None:
            while True:
                try:
                    work()
                    self.problems.pop(what, None)
                except Exception as error:
                    if self.problems.get(what) != error_text(error):
                        log(f"cannot {what}: {error_text(error)}")
                    self.problems[what] = error_text(error)
                time.sleep(min(seconds, 10) if what in self.problems else seconds)

        threading.Thread(target=repeat, daemon=True).start()


def watch(platform: HostPlatform) -> None:
    host, jobs = Host(platform), _Jobs()
    config = MachineConfig.from_json(Path(CONFIG).read_bytes())
    on_node = Annotation(host, FAILING_DAEMONS)
    jobs.every(5, "check its daemons", partial(_report_failures, host, config, set(), on_node))
    jobs.every(3, "check DNS", DnsCheck(host, **config.settings["dnsCheck"]).run)
    if config.control_plane:
        _on_control_plane(host, jobs, config, json.loads(Path(FACTS).read_bytes()))
    else:
        _on_worker(host, jobs, config)
        for task in platform.periodic_tasks(config, host.api):
            jobs.every(task.seconds, task.what, task.work)
    threading.Event().wait()


def _on_worker(host: Host, jobs: _Jobs, config: MachineConfig) -> None:
    """Balance over the API servers or, for an API server, over etcd's members. Renew certificates.

    The last list survives an outage of the store.
    """
    known = json.loads(KNOWN_SERVERS.read_bytes()) if KNOWN_SERVERS.exists() else []
    # A list that an operator has pushed does not say which servers are ready.
    is_pushed, health = host.platform.is_pushed_to, ReadyServers()

    def look() -> None:
        found = api_servers(host.store).in_service(any_role=not config.serves_api)
        if found and found != known:
            known[:] = found
            write_atomically(KNOWN_SERVERS, json.dumps(found).encode())
        health.follow(known if is_pushed else ())

    def renew() -> None:
        if certificates.are_due():
            certificates.install(join(host)[1])

    def follow_load_balancer() -> None:
        if certificates.lack_name(api_servers(host.store).load_balancer):
            certificates.install(join(host)[1])

    def targets(port: int) -> list[tuple[str, int]]:
        return [(each, port) for each in health.ready() or known]

    # A control-plane machine is listed once its API server is ready, and so once its etcd votes.
    for port in [CLIENT_PORTS[e] for e in config.settings.get(FORWARDED_ETCDS, ())] or [API_PORT]:
        Balancer(socket.create_server(("127.0.0.1", port)), partial(targets, port))
    jobs.every(1 if is_pushed else 10, "list the API servers", look)
    jobs.every(86400, "renew its certificates", renew)
    if config.serves_api:
        jobs.every(60, "name a new load balancer in its certificate", follow_load_balancer)


def _on_control_plane(host: Host, jobs: _Jobs, config: MachineConfig, facts: Facts) -> None:
    # Workers do without these modules, which keeps their agent small.
    from kubewright.node.agent import join_server, peers

    others = peers.Peers(host, config)

    def as_leader(work: Callable[[], None]) -> None:
        if others.is_leader:
            work()

    for task in (
        PeriodicTask("admit workers", 1, partial(join_server.serve, host)),
        PeriodicTask(
            "renew its certificates", 300, partial(certificates.issue_own, host, config, facts)
        ),
        *(
            ()
            if host.platform.is_pushed_to
            else _without_operator(host, jobs, config, others.refresh)
        ),
        *host.platform.periodic_tasks(config, host.api),
    ):
        jobs.every(
            task.seconds,
            task.what,
            partial(as_leader, task.work) if task.leader_only else task.work,
        )


def _without_operator(
    host: Host, jobs: _Jobs, config: MachineConfig, find_peers: Callable[[], None]
) -> list[PeriodicTask]:
    """Return the tasks of a control plane that an operator reaches only through the store."""
    from kubewright.node.agent import add_ons, node_labels, requests

    return [
        PeriodicTask("find its peers", 5, find_peers),
        PeriodicTask("read requests", 1, requests.Requests(host, jobs.problems).poll),
        PeriodicTask("label nodes", 3, partial(node_labels.label_nodes, host), leader_only=True),
        PeriodicTask("install add-ons", 15, add_ons.AddOns(host, config).sync, leader_only=True),
    ]


def _report_failures(
    host: Host, config: MachineConfig, reported: set[str], on_node: Annotation
) -> None:
    """Log each daemon that starts or stops crash-looping, and list them all on the Node."""
    init: InitSystem = Systemd(config.settings["hooks"])
    failing = init.crash_looping(config.daemons)
    for name in sorted(reported.difference(failing)):
        log(RECOVERS + name)
        reported.remove(name)
    for name in (each for each in failing if each not in reported):
        log(FAILS + name, init.log(name, 15))
        reported.add(name)
    host.platform.note_failures(failing)
    on_node.record(" ".join(sorted(failing)))
