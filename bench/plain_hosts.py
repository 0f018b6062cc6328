"""Workers that are only an sshd with a worker's files, and a Node that nothing runs on."""

import shlex
from dataclasses import replace
from datetime import UTC, datetime
from ipaddress import IPv4Network

from kubewright.clouds.ssh.agent import layout
from kubewright.clouds.ssh.hosts import SeenHost
from kubewright.clouds.ssh.login import Login
from kubewright.clouds.ssh.peers import peers_of, shared_files
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.node.agent.annotation import RESOLVES_DNS
from kubewright.node.config.machine import PKI
from tests.e2e.traffic import context_of
from tests.ssh.rack import NAME, Rack

FIRST_PORT = 2200
PATIENT = {"kubeControllerManager": {"nodeMonitorGracePeriod": "1h"}}
"""With this, a Node stays Ready although no kubelet reports."""
_OWN = (layout.SETTINGS, layout.RUN, PKI)


def add_plain_hosts(
    rack: Rack, control_plane: list, machine: str, address: str, count: int
) -> None:
    """Each has a port of `address`, and a mount namespace on `machine`."""
    names = [f"plain-{number}" for number in range(count)]
    workers = [(n, {"address": address, "port": p}) for p, n in enumerate(names, FIRST_PORT)]
    rack.user.kubewright("replace", "-f", rack.write(control_plane, workers, cluster=PATIENT))
    cluster = SelfManagedCluster.applied(context_of(rack.user), NAME)
    hosts, config = cluster.fleet.hosts, cluster.fleet.configs["nodes"]
    (model,) = hosts.some(["a"])
    ranges = list(IPv4Network(cluster.manifest.cluster.pod_cidr).subnets(new_prefix=24))
    records = {
        name: replace(
            model.record,
            id=name,
            group="nodes",
            control_plane=False,
            login=Login(address, "ops", FIRST_PORT + number, rack.host_key(machine)),
            private_address=f"10.77.1.{100 + number}",
            pod_range=str(ranges[number + 1]),
            digest=config.digest,
        )
        for number, name in enumerate(names)
    }
    hosts.inventory.edit(lambda inventory: inventory.hosts.update(records))
    seen = [
        SeenHost(name, model.entry, "nodes", each, each.login) for name, each in records.items()
    ]
    synced = shared_files(peers_of(cluster.manifest, [model, *seen]), None)[layout.SYNCED]
    for name, record in records.items():
        files = {path: text for path, text in model.files.items() if path.startswith(_OWN)} | {
            layout.IDENTITY: replace(model.identity, name=name, id=name).to_json(),
            layout.INSTALLED: replace(model.installed, digest=config.digest).to_json(),
            layout.STATUS: layout.Status(10**9, False, []).to_json(),
            layout.SYNCED: synced,
        }
        lines = [f"mkdir -p {each}; mount -t tmpfs own {each}" for each in _OWN]
        lines += [f"echo {shlex.quote(text.strip())} >{path}" for path, text in files.items()]
        lines.append(f"/usr/sbin/sshd -oPidFile=none -p {record.login.port}")
        rack.run(machine, shlex.join(["unshare", "--mount", "sh", "-ec", "\n".join(lines)]))
    rack.user.create(*(_node(name, config.labels) for name in names))
    rack.user.kubewright("update", "cluster", NAME, "--yes")


def _node(name: str, labels: dict[str, str]) -> dict:
    ready = {
        "type": "Ready",
        "status": "True",
        "lastHeartbeatTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": {RESOLVES_DNS: "true"}},
        "status": {"conditions": [ready]},
    }
