"""Which versions the machines run, and what an upgrade of Kubernetes takes away."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from kubewright.clouds.fleet import Machine
from kubewright.errors import InvalidInput
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.stored.records import check_upgrade
from kubewright.spec.versions import minor

_DEPRECATED = re.compile(r"^apiserver_requested_deprecated_apis\{(.*)\} ", re.MULTILINE)


def lagging_control_plane(cluster: SelfManagedCluster) -> list[Machine]:
    """Return those whose API server is of an older minor version than a new kubelet would be."""
    desired = minor(cluster.status.kubernetes)
    return [
        machine
        for machine in cluster.fleet.machines()
        if (machine.control_plane or machine.api_server)
        and minor(cluster.fleet.config_of(machine).versions["kubernetes"]) < desired
    ]


def upgrade_is_ahead(cluster: SelfManagedCluster, machines: Sequence[Machine]) -> bool:
    """Return whether Kubernetes or etcd is to change, and no control-plane machine has yet."""
    running = [cluster.fleet.config_of(each).versions for each in machines if each.control_plane]
    return bool(running) and all(
        any(versions[name] != cluster.status.versions[name] for name in ("kubernetes", "etcd"))
        for versions in running
    )


def removed_apis(cluster: SelfManagedCluster, machines: Sequence[Machine]) -> list[str]:
    """Warn of the APIs that the new version removes, and that an API server has been asked for."""
    scrapes = [
        cluster.client.metrics() for machine in machines if machine.serving for _ in range(2)
    ]
    return removed_in(scrapes, cluster.status.kubernetes)


def removed_in(scrapes: Iterable[str], target: str) -> list[str]:
    found = set()
    for line in (line for text in scrapes for line in _DEPRECATED.findall(text)):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', line))
        if (release := labels.get("removed_release")) and minor(release) <= minor(target):
            api = f"{labels['group']}/{labels['version']}".removeprefix("/")
            found.add(
                f"Something still asks for {labels['resource']} in {api}, which Kubernetes "
                f"{release} removes. Move it to a newer version of that API before upgrading."
            )
    return sorted(found)


def check_skew(cluster: SelfManagedCluster, machines: Sequence[Machine]) -> None:
    """Raise if a machine is too old for the desired version, as after an interrupted upgrade."""
    for machine in {machine.digest: machine for machine in machines}.values():
        running = cluster.fleet.config_of(machine).versions["kubernetes"]
        if problems := check_upgrade(cluster.manifest, running, cluster.status.kubernetes):
            raise InvalidInput(problems)
