"""Put what new machines boot from into the state store."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from kubewright.errors import KubewrightError
from kubewright.node.agent.store_layout import agent_file, config_file, create_api_servers
from kubewright.node.config.machine import MachineConfig
from kubewright.node.config.render import with_current_agent
from kubewright.node.host.bundle import AgentBundle
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.store.blobs import Blobs
from kubewright.store.status import ClusterStatus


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
) -> None:
    """Store the agent and the configurations that new machines read as they boot."""
    present = {*store.files("nodes"), *store.files("agent")}
    if (path := agent_file(versions["agentBundle"])) not in present:
        if versions["agentBundle"] != bundle.digest:
            raise KubewrightError(
                f"The store has no {path}, and this installation has another agent.",
                fix=f"To use this version's agent, run:\n"
                f"  kubewright upgrade cluster {cluster} --yes",
            )
        store.write(path, bundle.content)
    for config in configs:
        if (path := config_file(config.digest)) not in present:
            store.write(path, config.to_json())
    create_api_servers(store)


def required_level(spec: ClusterSpec, status: ClusterStatus, store_url: str) -> int:
    """Return how new an agent the cluster needs. One that is older would ignore a setting.

    Each setting that counts here replaces machines anyway, so moving to this bundle costs nothing.
    """
    mirror = spec.assets.container_proxy or spec.assets.container_registry
    needs_first = status.secrets or spec.egress_proxy or mirror or spec.backup_copy_url(store_url)
    return 1 if needs_first else 0
