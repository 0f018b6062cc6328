"""Take a host from a bare image to running daemons.

This runs at every boot, and skips what is done.
"""

from __future__ import annotations

import json
from pathlib import Path

from kubewright.files import write_atomically
from kubewright.node.agent import certificates, peers, system, warming
from kubewright.node.agent.console import RECOVERS, log, retry_forever
from kubewright.node.agent.host import Host
from kubewright.node.agent.join_client import join
from kubewright.node.agent.platform import HostPlatform
from kubewright.node.config.machine import (
    AGENT,
    CONFIG,
    ETC,
    FACTS,
    WATCH,
    Daemon,
    MachineConfig,
    peer_host,
)
from kubewright.node.init.files import install_files
from kubewright.node.init.systemd import Systemd

_UPSTREAM_RESOLVERS = Path("/run/systemd/resolve/resolv.conf")


def boot(platform: HostPlatform) -> None:
    host = Host(platform)
    info = retry_forever("read its metadata", lambda: host.info)
    log(f"{RECOVERS}agent", f"starts on {host.name}")
    facts = {"name": info.name, "address": info.address, "init": "systemd", "zone": info.zone}
    facts |= platform.host_facts()
    if not Path(CONFIG).exists():
        warming.wait_until_in_service(host, facts)
    config = retry_forever("get its configuration", lambda: _config(host))
    if not platform.is_pushed_to:
        warming.install_software(config)
    if config.control_plane:
        facts |= _become_etcd_member(host, config)
    write_atomically(Path(FACTS), json.dumps(facts).encode())
    retry_forever("start its daemons", lambda: _start(host, config, facts))
    log("has started its daemons")


def _config(host: Host) -> MachineConfig:
    if Path(CONFIG).exists():
        return MachineConfig.from_json(Path(CONFIG).read_bytes())
    if host.config_digest:
        config = host.stored_config(host.config_digest)
    else:
        config, files = join(host)
        certificates.install(files)
    write_atomically(Path(CONFIG), config.to_json())
    return config


def _become_etcd_member(host: Host, config: MachineConfig) -> dict[str, str]:
    """Take an etcd member's disks, get certificates, and return the facts that etcd needs."""
    platform, kind = host.platform, type(host.platform)
    member = retry_forever("attach etcd's volumes", lambda: platform.mount_etcd_disks(config.etcds))
    log(f"is the member {member} of etcd")
    facts = {"name": host.name, "address": host.info.address}
    facts |= {"etcd_member": member, "etcd_host": peer_host(member)}
    # The etcd manager is another process, and opens the store with the function that this names.
    facts |= {
        "backups": f"{host.store_url}/backups",
        "blobs": f"{kind.__module__}:{kind.__name__}.open_store",
    }
    retry_forever("issue its certificates", lambda: certificates.issue_own(host, config, facts))
    retry_forever("find its peers", lambda: peers.write_hosts(platform.control_plane()))
    return facts


def _start(host: Host, config: MachineConfig, facts: dict[str, str]) -> None:
    install_files(config, facts, Path("/"))
    # Pods cannot reach the stub resolver on the node's loopback address.
    resolvers = Path(ETC, "resolv.conf")
    resolvers.unlink(missing_ok=True)
    resolvers.symlink_to(
        _UPSTREAM_RESOLVERS if _UPSTREAM_RESOLVERS.exists() else "/etc/resolv.conf"
    )
    daemons = [Daemon(WATCH, [*AGENT, "watch"]), *config.daemons]
    system.activate(config, host.platform)
    Systemd(config.settings["hooks"]).start(daemons, facts)
