"""What a cloud declares about itself, as plain data that needs none of its SDKs."""

from __future__ import annotations

from dataclasses import dataclass

from kubewright.registry.features import Feature


@dataclass(frozen=True)
class RepositoryStarter:
    """The parts of the repository that `init` writes which depend on the cloud."""

    cluster_fields: str = ""
    """YAML lines for the Cluster's spec, each after a newline."""
    groups: tuple[tuple[str, str, str], ...] = ()
    """Each instance group's name, its spec and what staging changes in it, in YAML's flow style."""
    setup: str = "Give the workflow's environments credentials for the cloud and the state store."
    """What the README tells the user to set up for the workflow."""
    login_steps: str = ""
    """Workflow steps, in which %%{job} starts the name of each setting that grants access."""
    self_hosted_runner: bool = False


@dataclass(frozen=True)
class CloudDescriptor:
    title: str
    """The cloud's name in messages."""
    cloud_class: str
    """The name of the `Cloud` subclass in the package's `cloud` module."""
    features: frozenset[Feature]
    kubernetes_versions: tuple[str, ...] = ()
    """The releases that a self-managed cloud offers, oldest first."""
    required_fields: tuple[str, ...] = ()
    """The dotted paths below a Cluster's `spec` that must be set."""
    requires_machine_type: bool = False
    location_fields: tuple[str, ...] = ()
    """The dotted paths that say where `import cluster` looks for a managed cluster."""
    starter: RepositoryStarter = RepositoryStarter()


UPSTREAM_RELEASES = ("1.32.13", "1.33.13", "1.34.12", "1.35.9", "1.36.5")
"""The versions of Kubernetes on a cloud whose hosts run upstream's binaries."""
API_ACCESS = """
  # Replace this example with your own addresses. The workflow's runners must be among them.
  kubernetesApiAccess: [192.0.2.0/24]"""
ONE_NODE = "{minSize: 1, maxSize: 1}"


def identity_setup(settings: str, for_previews: str) -> str:
    """Return the README's advice to give each of the workflow's environments its own identity."""
    return (
        f"Give `staging`, `production-plan` and `production` each {settings}.\n"
        f"Give `preview` {for_previews} in its place, with read access only, and none to `keys/`.\n"
        "Only the two production environments may share an identity."
    )
