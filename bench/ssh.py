"""Creating a cluster over SSH, adding a worker, and a plan of 50 hosts across a slow network."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.figures import limit, ratio, seconds
from bench.local_cluster import BARE, bare_start
from bench.plain_hosts import FIRST_PORT, PATIENT, add_plain_hosts
from bench.slow_network import SlowNetwork
from tests.e2e.users import REALLY_ROOT
from tests.ssh.rack import NAME, Rack, rack_in

RUNS = 3
PLANS = 5
MANY = 50
ROUND_TRIP = 0.05


def measure() -> Iterator[str]:
    if not REALLY_ROOT:
        yield "The ssh cloud is skipped: booting a host needs real root"
        return
    with tempfile.TemporaryDirectory() as directory, rack_in(Path(directory)) as rack:
        rack.add(*"abcd")
        rack.user.kubewright("fetch", "-f", rack.write(["a"], ["b", "c"]), "--arch=amd64")
        yield from _create(rack)
        yield from _plan(rack)


def _create(rack: Rack) -> Iterator[str]:
    ours, bare, restarted = [], [], []
    for _ in range(RUNS):
        bare.append(bare_start())
        file = rack.write(["a"], ["b", "c"])
        ours.append(seconds(lambda file=file: rack.user.kubewright("apply", "-f", file, "--yes")))
        before = {name: rack.started(name) for name in "abc"}
        rack.apply(["a"], ["b", "c", "d"])
        restarted.append(sum(rack.started(name) != before[name] for name in before))
        rack.user.kubewright("delete", "cluster", NAME, "--yes")
        bare.append(bare_start())
    yield ratio("1 + 2 hosts usable over SSH", ours, BARE, bare, 8)
    yield limit("Hosts on which adding a worker restarts anything", [max(restarted)], 0, "hosts")


def _plan(rack: Rack) -> Iterator[str]:
    def plans(hosts: int) -> list[float]:
        command = ("update", "cluster", NAME, "--detailed-exitcode")
        network.connections.clear()
        taken = [seconds(lambda: rack.user.kubewright(*command)) for _ in range(PLANS)]
        logins = [count for (_, port), count in network.connections.items() if port != 6443]
        assert len(logins) == hosts
        each.extend(count / PLANS for count in logins)
        return taken

    each: list[float] = []
    routes = {("127.0.1.1", port): (rack.addresses["a"], port) for port in (22, 6443)}
    for port in range(FIRST_PORT, FIRST_PORT + MANY - 1):
        routes["127.0.1.2", port] = (rack.addresses["b"], port)
    control_plane = [("a", {"address": "127.0.1.1"})]
    os.environ["PATH"] = rack.user.environment["PATH"]
    with SlowNetwork(routes) as network:
        rack.apply(control_plane, cluster=PATIENT)
        network.round_trip = ROUND_TRIP
        one = plans(1)
        network.round_trip = 0
        add_plain_hosts(rack, control_plane, "b", "127.0.1.2", MANY - 1)
        network.round_trip = ROUND_TRIP
        many = plans(MANY)
    yield ratio(f"A plan of {MANY} hosts, 50 ms away", many, "one host", one, 3)
    yield limit("Its SSH connections to a host, at most", [max(each)], 1, "connections")
