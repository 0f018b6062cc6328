"""Take a host into the cluster by writing its id on it, and give it back by resetting it."""

from __future__ import annotations

import secrets
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Network

from kubewright.clouds.ssh.agent.layout import (
    DIRECTORIES_BEFORE,
    HOME,
    IDENTITY,
    OWNED,
    SETTINGS,
    STATE,
    Identity,
)
from kubewright.clouds.ssh.facts import Facts
from kubewright.clouds.ssh.hosts import RECENT, Hosts, SeenHost
from kubewright.clouds.ssh.inventory import HostRecord, Inventory
from kubewright.clouds.ssh.login import fingerprint
from kubewright.errors import KubewrightError
from kubewright.events import Listener, Notice
from kubewright.graph.plan import Action, Difference, Disruption
from kubewright.graph.resources import Attributes, Driver, Resource
from kubewright.node.config.machine import AGENT
from kubewright.spec.model.roles import Role

KIND = "Host"
# The link fails if the file exists, so of two clusters that race for a host only one gets it.
_CLAIM = f"""\
before=$(for top in {" ".join(OWNED)}; do [ ! -e $top ] || find -H $top -xdev -type d; done)
mkdir -p {SETTINGS}; draft=$(umask 077; mktemp {SETTINGS}/.draft.XXXXXX); trap 'rm $draft' EXIT
echo {{identity}} >$draft; sync $draft
ln $draft {IDENTITY} 2>/dev/null || {{{{ echo "another cluster has just taken it" >&2; exit 1; }}}}
echo "$before" | grep -vx {SETTINGS} >{DIRECTORIES_BEFORE} || true
sync {DIRECTORIES_BEFORE} {SETTINGS}
"""
# With no agent, nothing has been started, or a reset has been cut short at its very end.
_RESET = f"""\
if [ -x {AGENT[0]} ] && [ -e {STATE} ]; then exec {AGENT[0]} reset; fi
for top in {STATE} {HOME} {SETTINGS}; do
    [ ! -e $top ] || find $top/ -xdev -depth -mindepth 1 ! -name lost+found -delete || true
    grep -qsx $top {DIRECTORIES_BEFORE} || rmdir $top 2>/dev/null || true
done
"""


def described(host: SeenHost, *, as_recorded: bool) -> Attributes:
    """Return a host's attributes in a plan: as the store has them, or as they will be."""
    record = host.record
    if as_recorded and record:
        login, address = record.login, record.private_address
    elif host.is_new and host.connection and host.entry:
        login = replace(host.login, key=host.connection.key)
        found = Facts.of(host.connection).candidates(host.entry.private_address)
        address = "".join(str(each.ip) for each in found[:1])
    else:
        login, address = host.login, record.private_address if record else ""
    return {
        "address": login.address,
        "user": login.user,
        "port": login.port,
        "hostKey": fingerprint(login.key) if login.key else None,
        "privateAddress": address,
    }


def reset(hosts: Hosts, name: str, listener: Listener) -> None:
    """Reset a host. One that is lost is recorded as removed, so that it resets itself."""
    host = hosts.one(name, 0)
    if not (record := host.record):
        return

    def uninstalled(inventory: Inventory) -> None:
        inventory.hosts[name] = replace(record, digest="")
        if host.is_lost:
            inventory.removed[record.id] = name

    if host.is_ours:
        host.run(_RESET)
    elif host.is_lost and (host.error or host.identity):
        text = f"The host {name} was not reset: {host.why_lost}. It resets itself if it returns."
        if record.control_plane:
            text += " Its disk has the cluster's keys. If others can get at it, rotate them."
        listener(Notice(text, warning=True))
    hosts.inventory.edit(uninstalled)


@dataclass(frozen=True)
class Claims(Driver):
    kind = KIND
    hosts: Hosts
    cluster_id: str
    listener: Listener
    is_teardown: bool = False

    def observe(self) -> Mapping[str, Attributes]:
        return {
            host.name: described(host, as_recorded=True)
            for host in self.hosts.all(RECENT)
            if host.record and (self.is_teardown or not host.is_new)
        }

    def create(self, resource: Resource) -> None:
        host = self.hosts.one(resource.name, RECENT)
        if not (host.is_new and host.connection and host.entry):
            raise KubewrightError(
                f"The host {host.name} has changed.", fix="Run the command again."
            )
        facts, manifest = Facts.of(host.connection), self.hosts.manifest
        (address,) = facts.candidates(host.entry.private_address)
        record = HostRecord(
            id=secrets.token_hex(16),
            group=host.group,
            control_plane=manifest.groups[host.group].role is Role.CONTROL_PLANE,
            login=replace(host.login, key=host.connection.key),
            hostname=host.login.hostname,
            private_address=str(address.ip),
            subnet=str(address.network),
            pod_range="",
            architecture=facts.architecture,
            old_glibc=facts.has_old_glibc,
        )

        def add(inventory: Inventory) -> None:
            if (earlier := inventory.hosts.pop(host.name, None)) and earlier.digest:
                inventory.removed[earlier.id] = host.name
            taken = {each.pod_range for each in inventory.hosts.values()}
            ranges = map(str, IPv4Network(manifest.cluster.pod_cidr).subnets(new_prefix=24))
            free = next(each for each in ranges if each not in taken)
            inventory.hosts[host.name] = replace(record, pod_range=free)

        # The store first, so that no host has an id which the store lacks.
        record = self.hosts.inventory.edit(add).hosts[host.name]
        identity = Identity(
            manifest.name,
            self.cluster_id,
            host.name,
            record.id,
            record.private_address,
            record.pod_range,
            facts.pod_mtu(address),
        )
        host.run_unchecked(_CLAIM.format(identity=shlex.quote(identity.to_json())))
        if host.connection.is_first_contact:
            key = fingerprint(record.login.key)
            self.listener(Notice(f"Pinned the host key of {host.name} at first contact: {key}"))

    def update(self, resource: Resource) -> None:
        host = self.hosts.one(resource.name, RECENT)
        if host.is_ours and (record := host.record):
            moved = replace(record, login=host.login, hostname=host.login.hostname)
            self.hosts.inventory.edit(lambda inventory: inventory.hosts.update({host.name: moved}))

    def delete(self, name: str) -> None:
        if name not in self.hosts.inventory.read().hosts:
            return
        host = self.hosts.one(name, 0)
        # A roll that was told to leave its group alone has not drained it.
        if not self.is_teardown and (host.installed or host.is_lost):
            return
        if self.is_teardown and host.is_lost and host.error:
            raise KubewrightError(
                f"The host {name} {host.error.message}, so it still has the cluster's data.",
                fix="Run the command again once it is back. If it is gone for good, finish with "
                f"`kubewright delete cluster {self.hosts.manifest.name} --unregister --yes`.",
            )
        reset(self.hosts, name, self.listener)
        self.hosts.inventory.edit(lambda inventory: inventory.hosts.pop(name, None))

    def disruption(self, action: Action, found: Sequence[Difference]) -> tuple[Disruption, str]:
        if action is not Action.DELETE:
            return Disruption.NOTHING, ""
        if self.is_teardown:
            return Disruption.DESTROYS_DATA, "resets the host, which destroys its volumes"
        return Disruption.REMOVES_MACHINES, "resets the host"
