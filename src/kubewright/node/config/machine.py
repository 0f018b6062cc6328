"""A machine as data: its files, its daemons and the certificates that it needs.

The agent reads this too, so it uses the standard library alone.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from string import Template
from typing import Any

BIN = "/opt/kubewright/bin"
SEARCH_PATH = f"{BIN}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
CNI_BIN = "/opt/cni/bin"
ETC = "/etc/kubernetes"
PKI = "/etc/kubernetes/pki"
ENCRYPTION_CONFIG = f"{PKI}/encryption.json"
BACKUP_CREDENTIALS = f"{PKI}/backup-credentials"
ETCD_DISK = "/var/lib/etcd"
LOGS = "/var/log/kubewright"
STATUS = "/var/lib/kubewright/status.json"
CONFIG = "/etc/kubewright/config.json"
FACTS = "/etc/kubewright/facts.json"
REGISTRY_HOSTS = "/etc/containerd/certs.d"
STATIC_PODS = f"{ETC}/manifests"
# All that a machine's configuration knows of our code, so that moving a module replaces no machine.
AGENT = [f"{BIN}/kubewright-agent"]
ETCD_MANAGER = [*AGENT, "etcd"]
# The agent's own units on a host with systemd.
BOOT, WATCH = "kubewright-boot", "kubewright-watch"
API_PORT = 6443
JOIN_PORT = 3988
JOIN_PATH, WARM_PATH = "/join", "/warm"
JOIN_NAME = "join.kubewright.internal"
# kOps' ports, so that its users' firewall rules and dashboards stay right.
CLIENT_PORTS = {"main": 4001, "events": 4002}
PEER_PORTS = {"main": 2380, "events": 2381}
FORWARDED_ETCDS = "forwardedEtcds"
"""The setting of a machine of the role APIServer: the etcd clusters that it reaches from afar."""

Facts = Mapping[str, str]
"""What differs between the machines of one group: name, address, etcd member and the like."""


def peer_host(member: str) -> str:
    return f"{member}.etcd.internal"


def fill(template: str, facts: Facts) -> str:
    """Put facts in place of `${name}`. Never called on a user's text, which must stay text."""
    return Template(template).substitute(facts)


@dataclass(frozen=True)
class File:
    path: str
    content: str
    mode: int = 0o644
    is_template: bool = False
    is_base64: bool = False


@dataclass(frozen=True)
class Daemon:
    name: str
    command: list[str]
    # Appended to the command once the facts are filled in.
    templates: list[str] = field(default_factory=list)
    # Met before the first start: `service:NAME` has finished, `unix:PATH` or `tcp:PORT` accepts
    # a connection, or an `https://` health check passes. Components that start too early back
    # off for seconds, which is most of what makes a cluster slow to come up.
    needs: list[str] = field(default_factory=list)
    runs_once: bool = False
    # For a job: the seconds from the end of one good run to the start of the next.
    every: int = 0


@dataclass(frozen=True)
class Certificate:
    """A certificate that is issued as PKI/<name>.crt and .key. Its names are templates."""

    name: str
    ca: str
    common_name: str
    usages: list[str]
    organizations: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class MachineConfig:
    control_plane: bool
    versions: dict[str, str]
    labels: dict[str, str]
    files: list[File]
    daemons: list[Daemon]
    certificates: list[Certificate]
    settings: dict[str, Any] = field(default_factory=dict)
    """What only its cloud understands, such as the machine's type."""

    @property
    def etcds(self) -> list[str]:
        has_events = any(each.name == "etcd-events" for each in self.daemons)
        return ["main", "events"] if has_events else ["main"]

    @property
    def serves_api(self) -> bool:
        return self.control_plane or FORWARDED_ETCDS in self.settings

    def outline(self) -> MachineConfig:
        """Return the parts that hold no secret, which a read-only preview compares."""
        settings = {name: value for name, value in self.settings.items() if name != "proxy"}
        return replace(self, files=[], daemons=[], settings=settings)

    def to_json(self) -> bytes:
        # The digest is taken of this text, so its keys stay as they are, whatever the fields'
        # names.
        data = {key: value for key, value in asdict(self).items() if value or key != "settings"}
        data["services"] = data.pop("daemons")
        for certificate in data["certificates"]:
            certificate["authority"] = certificate.pop("ca")
        return json.dumps(data, sort_keys=True, indent=1).encode()

    @classmethod
    def from_json(cls, content: bytes) -> MachineConfig:
        data: dict[str, Any] = json.loads(content)
        data["files"] = [File(**each) for each in data["files"]]
        data["daemons"] = [Daemon(**each) for each in data.pop("services")]
        data["certificates"] = [
            Certificate(ca=each.pop("authority"), **each) for each in data["certificates"]
        ]
        return cls(**data)

    @cached_property
    def digest(self) -> str:
        """A hash of the configuration.

        A machine with another digest than its group's is outdated.
        """
        import hashlib

        return hashlib.sha256(self.to_json()).hexdigest()[:16]
