"""What the ssh cloud declares about itself."""

from kubewright.registry.descriptor import UPSTREAM_RELEASES, CloudDescriptor, RepositoryStarter
from kubewright.registry.features import Feature


def _group(name: str, role: str, prefix: str, size: int) -> tuple[str, str, str]:
    def hosts(domain: str) -> str:
        names = (f"{prefix}-{number + 1}" for number in range(size))
        return ", ".join(f"{each}: {{address: {each}.{domain}}}" for each in names)

    return (
        name,
        f"{{role: {role}, hosts: {{{hosts('example.com')}}}}}",
        f"{{hosts: {{{hosts('staging.example.com')}}}}}",
    )


_SETUP = (
    "Replace the hosts' addresses with your own. No two environments may share a host.\n"
    "The workflow needs a self-hosted runner that can log in to the hosts with ssh, and\n"
    "credentials for the state store. Any job on that runner is root on the hosts, so keep the\n"
    "repository private, with workflows from forks turned off."
)

DESCRIPTOR = CloudDescriptor(
    title="The ssh cloud",
    cloud_class="SshCloud",
    features=frozenset(
        {
            Feature.SELF_MANAGED,
            Feature.SSH_HOSTS,
            Feature.SYSTEMD_HOSTS,
            Feature.CHART_ADD_ONS,
            Feature.NODE_ADD_ONS,
            Feature.MAX_PODS,
            Feature.ROLLING_UPDATE,
            Feature.POD_CIDR,
            Feature.API_NAME,
        }
    ),
    kubernetes_versions=UPSTREAM_RELEASES,
    starter=RepositoryStarter(
        groups=(
            _group("control-plane", "ControlPlane", "cp", 3),
            _group("nodes", "Node", "node", 2),
        ),
        setup=_SETUP,
        self_hosted_runner=True,
    ),
)
