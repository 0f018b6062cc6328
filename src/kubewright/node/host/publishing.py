"""Put what new machines boot from into the state store."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress

from kubewright.errors import KubewrightError
from kubewright.node.agent.store_layout import (
    agent_file,
    config_file,
    create_api_servers,
    machine_config,
)
from kubewright.node.config.machine import MachineConfig
from kubewright.node.config.render import with_current_agent
from kubewright.node.host.bundle import AgentBundle
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.roles import Role
from kubewright.store.blobs import Blobs
from kubewright.store.keys import KeysUnavailable, StoreKey, sealed_member
from kubewright.store.status import ClusterStatus

READS_STORE_KEY = 2
"""The level of an agent that decrypts configurations and a wrapped keyring."""
ADMITS_MORE_ROLES = 3
"""The level of one that knows the role APIServer, warm pools and IPv6."""


def with_bundle(versions: Mapping[str, str], bundle: AgentBundle) -> dict[str, str]:
    """Return the versions with this bundle, unless the stored one has the same revision."""
    updated = with_current_agent(versions)
    if updated != versions or "agentBundle" not in versions:
        updated["agentBundle"] = bundle.digest
    return updated


def publish_for_agents(
    store: Blobs,
    cluster: str,
    bundle: AgentBundle,
    versions: Mapping[str, str],
    configs: Iterable[MachineConfig],
    key: StoreKey | None,
) -> None:
    """Store the agent and the configurations that new machines read as they boot.

    A configuration can hold secrets, so it is encrypted if `key` is given.
    """
    present = {*store.files("nodes"), *store.files("agent")}
    if (path := agent_file(versions["agentBundle"])) not in present:
        if versions["agentBundle"] != bundle.digest:
            raise missing_agent(cluster, versions["agentBundle"])
        store.write(path, bundle.content)
    for config in configs:
        if (path := config_file(config.digest)) not in present:
            store.write(path, _sealed(config, key) if key else config.to_json())
    create_api_servers(store)


def missing_agent(cluster: str, digest: str) -> KubewrightError:
    return KubewrightError(
        f"The store has no {agent_file(digest)}, and this installation has another agent.",
        fix=f"To use this version's agent, run:\n  kubewright upgrade cluster {cluster} --yes",
    )


def seal_configs(store: Blobs, key: StoreKey) -> None:
    """Encrypt the configurations that were stored for agents which could not decrypt them."""
    for path in store.files("nodes"):
        if (blob := store.read(path)) and not sealed_member(blob.content):
            with suppress(ValueError):
                store.write(path, _sealed(MachineConfig.from_json(blob.content), key))


def _sealed(config: MachineConfig, key: StoreKey) -> bytes:
    return key.seal_file(config.to_json(), outline=json.loads(config.outline().to_json()))


def required_level(manifest: Manifest, status: ClusterStatus, store_url: str) -> int:
    """Return how new an agent the cluster needs. One that is older would ignore a setting.

    Each setting that counts here replaces machines anyway, so moving to this bundle costs nothing.
    """
    spec, groups = manifest.cluster, manifest.groups.values()
    if spec.is_ipv6 or any(g.role is Role.API_SERVER or spec.warm_pool_of(g) for g in groups):
        return ADMITS_MORE_ROLES
    if spec.keyring.kms_key:
        return READS_STORE_KEY
    mirror = spec.assets.container_proxy or spec.assets.container_registry
    needs_first = status.secrets or spec.egress_proxy or mirror or spec.backup_copy_url(store_url)
    return 1 if needs_first else 0


def published_config(store: Blobs, digest: str, key: StoreKey) -> MachineConfig:
    """Return a stored configuration or, to a caller who cannot read the key, its outline."""
    try:
        return machine_config(store, digest, key)
    except KeysUnavailable:
        return machine_config(store, digest, None)
