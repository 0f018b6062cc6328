"""List when a cluster's certificates expire, and renew those of its machines."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from kubewright.clouds.fleet import Machine
from kubewright.events import step
from kubewright.graph.plan import Action, Change, Difference, Disruption
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.pki.certificates import expiry
from kubewright.pki.keyring import CertificateAuthority

RENEW_WITHIN = timedelta(days=120)
ROTATE_WITHIN = timedelta(days=365)
# A Kubernetes client looks for a new certificate every five minutes.
_PICKED_UP_WITHIN = timedelta(minutes=10)


@dataclass(frozen=True)
class Expiry:
    holder: str
    name: str
    expires: datetime


def expiries(context: Context, name: str) -> list[Expiry]:
    cluster = SelfManagedCluster.applied(context, name)
    found = cas(cluster)
    for machine in cluster.fleet.machines():
        if machine.expires:
            issued = cluster.fleet.config_of(machine).certificates
            found += [Expiry(machine.name, each.name, machine.expires) for each in issued]
    return found


def cas(cluster: SelfManagedCluster) -> list[Expiry]:
    found = []
    for ca in CertificateAuthority:
        keys = cluster.keyring.sets[ca]
        for key in keys.keys:
            use = "" if key.id == keys.primary else "-trusted"
            found.append(Expiry("authority", f"{ca}{use}", expiry(key.public)))
    return found


def due(cluster: SelfManagedCluster, machines: Iterable[Machine]) -> list[Machine]:
    """Return the machines whose certificates expire soon, and whose CAs outlast those."""
    soon = cluster.context.clock.now() + RENEW_WITHIN
    found = [machine for machine in machines if machine.expires and machine.expires < soon]
    if not found:
        return []
    longest = min(cluster.keyring.signer(ca).expires for ca in CertificateAuthority)
    return [machine for machine in found if machine.expires and machine.expires < longest]


def plan_renewal(cluster: SelfManagedCluster, machines: Iterable[Machine]) -> list[Change]:
    changes = []
    for machine in due(cluster, machines):
        found = (Difference("expires", f"{machine.expires:%Y-%m-%d}", "later"),)
        reboots = _needs_reboot(cluster, machine)
        harm = (Disruption.RESTARTS_SERVICE, f"restarts {machine.name}") if reboots else ()
        changes.append(Change(Action.UPDATE, "Certificates", machine.name, found, *harm))
    return changes


def renew(cluster: SelfManagedCluster) -> None:
    """Renew the certificates that are due. This needs no API, which expired ones take down."""
    machines = due(cluster, cluster.fleet.machines())
    for machine in sorted(machines, key=lambda machine: not machine.control_plane):
        with step(cluster.context.listener, f"Renewing the certificates of {machine.name}"):
            cluster.fleet.renew_certificates(
                machine.name, cluster.keyring, reboot=_needs_reboot(cluster, machine)
            )


def _needs_reboot(cluster: SelfManagedCluster, machine: Machine) -> bool:
    soon = cluster.context.clock.now() + _PICKED_UP_WITHIN
    return bool(machine.booted and machine.expires and machine.expires < soon)
