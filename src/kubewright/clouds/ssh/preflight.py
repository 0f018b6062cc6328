"""Find all that keeps the spec's hosts from being used, before any of them is changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from kubewright.clouds.fleet import HostProblems
from kubewright.clouds.ssh import ports
from kubewright.clouds.ssh.facts import TOOLS, Facts, clock_offset, is_private, leftovers
from kubewright.clouds.ssh.hosts import SeenHost, on_each
from kubewright.clouds.ssh.login import LoginFailed, LoginRefused, Unreachable
from kubewright.errors import Problem
from kubewright.node.agent.downloads import ARCHITECTURES
from kubewright.node.config.machine import AGENT
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.kubelets import merged_sections
from kubewright.spec.model.networking import BUILT_IN
from kubewright.spec.model.roles import Role
from kubewright.spec.versions import minor

_Fault = tuple[str, str]
"""What is wrong with a host, and the fix."""
_LONGEST_OFFSET = 30
_GIB = 2**20
# In KiB. An upgrade needs room for a second set of binaries.
_FREE_FOR_NEW, _FREE_FOR_UPDATE = 4 * _GIB, _GIB
_FIRST_WITHOUT_CGROUP_V1 = 35
_RESET = f"sudo {AGENT[0]} reset"


@dataclass(frozen=True)
class Preflight:
    manifest: Manifest
    cluster_id: str
    kubernetes: str
    hosts: Sequence[SeenHost]
    outdated: Collection[str]
    """The hosts whose daemons would restart. Any other that is installed is only logged in to."""

    def check(self) -> None:
        """Raise HostProblems with every problem of every host."""
        wanted = [each for each in self.hosts if each.entry]
        results = on_each(self._of_host, wanted)
        faults = {host.name: found for host, (found, _, _) in zip(wanted, results, strict=True)}
        may_pass = all(is_passing for found, is_passing, _ in results if found)
        addresses = {
            host.name: result[2] for host, result in zip(wanted, results, strict=True) if result[2]
        }
        between = [*self._duplicates(addresses), *self._pod_network_faults(addresses)]
        if not between:
            # A host with no such tools, or with something else on those ports, cannot take part.
            sound = {name: each for name, each in addresses.items() if not faults[name]}
            between += ports.closed_ports(self.manifest, self.hosts, sound)
        for name, fault in between:
            faults[name].append(fault)
        problems = [self._problem(name, *each) for name, found in faults.items() for each in found]
        if problems:
            raise HostProblems(problems, may_pass=may_pass and not between)

    def _problem(self, name: str, message: str, fix: str) -> Problem:
        group = self.manifest.host_groups[name]
        return self.manifest.problem(message, fix, path=("spec", "hosts", name), group=group)

    def _of_host(self, host: SeenHost) -> tuple[list[_Fault], bool, IPv4Interface | None]:
        """Return the faults, whether time may cure them, and the host's private address."""
        try:
            if host.error:
                raise host.error
            if fault := self._identity_fault(host):
                return [fault], False, None
            if host.is_ours and host.name not in self.outdated:
                return [], False, _recorded_address(host)
            return self._of_system(host)
        except LoginFailed as error:
            fix = error.fix
            if isinstance(error, Unreachable) and host.is_lost:
                fix += " If it is gone for good, remove its entry."
            return [(error.message, fix)], isinstance(error, Unreachable | LoginRefused), None

    def _identity_fault(self, host: SeenHost) -> _Fault | None:
        if host.is_new:
            return None
        found, record, entry = host.identity, host.record, host.entry
        assert entry
        if host.is_ours and record:
            if record.control_plane != self._is_control_plane(host):
                return "cannot change its role", "Remove its entry and apply, then add it again."
            if entry.private_address not in (None, record.private_address):
                fix = "Set it back. Or remove the entry and apply, then add it again."
                return f"cannot change its privateAddress from {record.private_address}", fix
            return None
        if not found:
            return (
                "is not the machine that was installed under this name: it has no id",
                "Correct the address. If the machine is new or was wiped, give it a new name.",
            )
        if found.cluster_id != self.cluster_id:
            whose = "another" if found.cluster == self.manifest.name else "the"
            return (
                f"belongs to {whose} cluster {found.cluster}, as its host {found.name}",
                f"Correct the address. If that cluster is gone, run `{_RESET}` on the host.",
            )
        if any(each.record and each.record.id == found.id for each in self.hosts):
            return (
                f"is the machine of this cluster's host {found.name}",
                "Correct the address. A host's name is its identity, so it cannot be renamed.",
            )
        return (
            f"was this cluster's host {found.name}, which the state store no longer has",
            f"Run `{_RESET}` on it. That deletes its volumes.",
        )

    def _of_system(self, host: SeenHost) -> tuple[list[_Fault], bool, IPv4Interface | None]:
        assert host.connection
        assert host.entry
        facts = Facts.of(host.connection)
        faults = [*_operating_system(facts, self._tools()), *self._resources(host, facts)]
        if abs(offset := clock_offset(host.connection)) > _LONGEST_OFFSET:
            side = "ahead of" if offset > 0 else "behind"
            fix = "Synchronize both clocks, as with `timedatectl set-ntp true`."
            faults.append((f"has a clock that is {abs(offset):.0f}s {side} this machine's", fix))
        if host.is_new:
            faults += self._other_uses(host, facts)
        given = host.record.private_address if host.is_ours and host.record else None
        found = facts.candidates(given := given or host.entry.private_address)
        if len(found) != 1 and "ip" not in facts.words("missing"):
            listed = ", ".join(str(each.ip) for each in found or facts.interfaces) or "none"
            message = f"does not have the address {given}" if given else "has no single address"
            fix = f"Set privateAddress to the one that the other hosts reach. It has: {listed}."
            if host.is_ours:
                fix = (
                    "Give it that address again. Or remove its entry and apply, then add it again."
                )
            faults.append((f"{message} for the cluster", fix))
        return faults, facts.is_booting, found[0] if len(found) == 1 else None

    def _tools(self) -> set[str]:
        spec = self.manifest.cluster
        uses_nft = spec.pod_network == BUILT_IN or spec.kube_proxy.proxy_mode == "nftables"
        return TOOLS.keys() - (set() if uses_nft else {"nft"})

    def _resources(self, host: SeenHost, facts: Facts) -> Iterator[_Fault]:
        spec = self.manifest.cluster
        kubelet = merged_sections(spec, self.manifest.groups[host.group]).config()
        if facts.words("swap") and kubelet.get("failSwapOn") is not False:
            fix = "Run `swapoff -a` and edit /etc/fstab, or set kubelet.failSwapOn to false."
            yield "has swap on, with which the kubelet does not start", fix
        is_too_old = (
            not facts.words("cgroup2") and minor(self.kubernetes) >= _FIRST_WITHOUT_CGROUP_V1
        )
        if is_too_old and kubelet.get("failCgroupV1") is not False:
            fix = "Boot it with systemd.unified_cgroup_hierarchy=1, or use Kubernetes 1.34."
            yield f"has cgroup version 1, which Kubernetes {self.kubernetes} refuses", fix
        if missing := sorted({"cpu", "cpuset", "memory", "pids"} - facts.cgroup_controllers):
            fix = f"Boot it with cgroup_enable={missing[0]} on the kernel's command line."
            yield f"lacks the cgroup controllers {', '.join(missing)}", fix
        least = _FREE_FOR_NEW if host.is_new else _FREE_FOR_UPDATE
        for mount, free in {row[-1]: int(row[-3]) for row in facts.rows("free")[1:]}.items():
            if free < least:
                yield f"has {free / _GIB:.1f} GiB free in {mount}", f"Make it {least // _GIB} GiB."
        dns = spec.kube_dns
        if not (facts.name_servers or dns.upstream_nameservers or dns.external_core_file):
            fix = "Add one to its /etc/resolv.conf, or set kubeDNS.upstreamNameservers."
            yield "has no name server that CoreDNS could forward to", fix

    def _other_uses(self, host: SeenHost, facts: Facts) -> Iterator[_Fault]:
        assert host.connection
        spec = self.manifest.cluster
        if units := [row[0].removesuffix(".service") for row in facts.rows("runtimes")]:
            fix = "Uninstall that, or use another host: Kubewright brings its own containerd."
            yield f"has another container runtime or cluster: {', '.join(units)}", fix
        if files := leftovers(host.connection):
            fix = "Move those directories away. A reset would delete all that is in them."
            yield f"has files where the cluster keeps its own: {', '.join(files)}", fix
        needed = ports.listened_on(spec, control_plane=self._is_control_plane(host))
        for (protocol, port), process in sorted(facts.listeners.items()):
            # That one is the probe of a command which was killed, and about to end.
            if (protocol, port) in needed and process != "systemd-socket-":
                message = f"has {protocol.upper()} port {port} in use by {process or 'the kernel'}"
                yield message, f"Free it, for {needed[protocol, port]}."
        own = {"podCIDR": spec.pod_cidr, "serviceClusterIPRange": spec.service_cluster_ip_range}
        used = [*(each.network for each in facts.interfaces), *facts.routed_networks]
        for key, cidr in own.items():
            if network := next(filter(IPv4Network(cidr).overlaps, used), None):
                fix = f"For a new cluster, set {key} to a CIDR that no host uses."
                yield f"uses the network {network}, which overlaps {key}, {cidr}", fix

    def _duplicates(self, addresses: Mapping[str, IPv4Interface]) -> Iterator[tuple[str, _Fault]]:
        holders: dict[object, list[SeenHost]] = defaultdict(list)
        for host in sorted(self.hosts, key=lambda each: each.is_new):
            leaving = _recorded_address(host) if host.is_ours else None
            if address := addresses.get(host.name, leaving):
                holders[address.ip].append(host)
                if self._is_control_plane(host):
                    holders[host.hostname.lower()].append(host)
        for value, (first, *others) in holders.items():
            for host in (each for each in others if each.is_new):
                if isinstance(value, IPv4Address):
                    fix = "List each machine once, or set privateAddress."
                    yield host.name, (f"has the address {value}, as {first.name} has", fix)
                else:
                    fix = "Leader election tells them apart by it. Run `hostnamectl set-hostname`."
                    yield host.name, (f"has the host name {value}, as {first.name} has", fix)

    def _pod_network_faults(
        self, addresses: Mapping[str, IPv4Interface]
    ) -> Iterator[tuple[str, _Fault]]:
        if len(self.manifest.host_groups) > 1 and not self._may_cross_public_networks():
            for name, address in addresses.items():
                if not is_private(address.ip):
                    yield name, _public_address(address.ip)
        room = IPv4Network(self.manifest.cluster.pod_cidr).num_addresses // 256
        for host in [each for each in self.hosts if each.is_new][-1:]:
            if len(self.hosts) > room:
                fix = "A cluster with a larger podCIDR has room for more."
                yield host.name, (f"has no room in podCIDR, which holds {room} hosts", fix)

    def _may_cross_public_networks(self) -> bool:
        networking = self.manifest.cluster.networking
        return bool(
            networking.cni is not None
            or (networking.cilium and networking.cilium.enable_encryption)
            or (networking.calico and networking.calico.wireguard_enabled)
        )

    def _is_control_plane(self, host: SeenHost) -> bool:
        if not host.entry:
            return bool(host.record and host.record.control_plane)
        return self.manifest.groups[host.group].role is Role.CONTROL_PLANE


def _recorded_address(host: SeenHost) -> IPv4Interface | None:
    if not (record := host.record):
        return None
    return IPv4Interface((record.private_address, IPv4Network(record.subnet).prefixlen))


def _public_address(address: IPv4Address) -> _Fault:
    return (
        f"would send pod traffic unencrypted from its public address {address}",
        "Give the hosts a private network. Or use WireGuard, with `networking: {cilium: "
        "{enableEncryption: true}}` or `networking: {calico: {wireguardEnabled: true}}`.",
    )


def _operating_system(facts: Facts, tools: Collection[str]) -> Iterator[_Fault]:
    if facts.architecture not in ARCHITECTURES:
        yield f"has the architecture {facts.architecture}", f"Use {' or '.join(ARCHITECTURES)}."
    if not facts.words("systemd") or not facts.glibc:
        yield "does not run systemd and glibc", "Use a distribution that does, such as Debian."
    elif not facts.words("dbus"):
        yield "does not run D-Bus, through which runc makes cgroups", "Install dbus, and start it."
    if missing := [each for each in facts.words("missing") if each in tools]:
        packages = " ".join(sorted({TOOLS[each] for each in missing}))
        yield f"lacks {', '.join(missing)}", f"Install them, as with `apt-get install {packages}`."
