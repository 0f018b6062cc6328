"""The requests that an operator can send to the etcd manager. They may only be added to."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from kubewright.errors import TemporaryError
from kubewright.files import write_atomically
from kubewright.node.etcd_manager.etcdctl import Etcd
from kubewright.node.etcd_manager.machine import LEAVING, ThisMachine
from kubewright.node.etcd_manager.maintenance import back_up
from kubewright.node.init.builtin import BuiltinInit
from kubewright.node.init.interface import InitSystem
from kubewright.node.init.systemd import Systemd
from kubewright.node.probes import answers

_HEALTH_PORTS = {"kube-controller-manager": 10257, "kube-scheduler": 10259}


def members(machine: ThisMachine) -> dict[str, list[dict[str, Any]]]:
    """Return the members of each etcd cluster."""

    def describe(etcd: Etcd) -> list[dict[str, Any]]:
        listed, status = etcd.members(machine.member), etcd.status(machine.member)
        healthy = etcd.healthy(each.name for each in listed)
        return [
            {
                "name": each.name,
                "learner": each.learner,
                "healthy": each.name in healthy,
                "leader": each.id == status.get("leader"),
            }
            for each in listed
        ]

    return {etcd.name: describe(etcd) for etcd in machine.etcds}


def unhealthy(machine: ThisMachine) -> dict[str, str]:
    """Return, by daemon, the health problems that only this machine can see."""
    found = {
        name: "fails its health check"
        for name, port in _HEALTH_PORTS.items()
        if not answers(f"https://127.0.0.1:{port}/healthz")
    }
    for etcd in machine.etcds:
        if alarms := etcd.status(machine.member).get("errors"):
            found["etcd" if etcd.name == "main" else "etcd-events"] = f"reports {' '.join(alarms)}"
    return found


def space(machine: ThisMachine) -> dict[str, dict[str, int]]:
    """Return the bytes in use and the smallest quota of each etcd cluster that answers."""
    found = {}
    for etcd in machine.etcds:
        with suppress(TemporaryError):
            healthy = etcd.healthy(each.name for each in etcd.members(machine.member))
            quota = min(map(etcd.quota, {machine.member, *healthy}))
            used = etcd.status(machine.member).get("dbSizeInUse", 0)
            found[etcd.name] = {"used": used, "quota": quota}
    return found


def leave(machine: ThisMachine) -> None:
    """Stop all but etcd, so that no client is left when this member is removed."""
    with suppress(OSError):
        write_atomically(LEAVING, b"")
    init: InitSystem = Systemd() if machine.facts.get("init") == "systemd" else BuiltinInit()
    init.stop_all_but_etcd(machine.config.daemons)


def remove_member(machine: ThisMachine, member: str) -> None:
    for etcd in machine.etcds:
        listed = {each.name: each for each in etcd.members(machine.member)}
        if member not in listed:
            continue
        # Removing the leader would stop all writes until the others had missed it.
        if etcd.leads(member):
            etcd.call(member, "move-leader", f"{listed[machine.member].id:x}")
        etcd.call(machine.member, "member", "remove", f"{listed[member].id:x}")


def backup(machine: ThisMachine, reason: str) -> str:
    return back_up(machine, reason).path


REQUESTS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (members, unhealthy, space, leave, remove_member, backup)
}
