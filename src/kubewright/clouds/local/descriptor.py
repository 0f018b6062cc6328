"""What the local cloud declares about itself."""

from kubewright.registry.descriptor import ONE_NODE, CloudDescriptor, RepositoryStarter
from kubewright.registry.features import Feature

_GROUPS = (
    ("control-plane", "{role: ControlPlane, minSize: 1, maxSize: 1}", ""),
    ("nodes", "{role: Node, minSize: 2, maxSize: 2}", ONE_NODE),
)
_SETUP = (
    "Local clusters live on the machine that applies them, so the workflow needs a self-hosted\n"
    "runner. Any job on it can read the clusters' keys, whatever its environment. Keep the\n"
    "repository private, with workflows from forks turned off, and give write access only to\n"
    "administrators."
)
DESCRIPTOR = CloudDescriptor(
    title="The local cloud",
    cloud_class="LocalCloud",
    features=frozenset(
        {
            Feature.SELF_MANAGED,
            Feature.CHART_ADD_ONS,
            Feature.NETWORK_CIDR,
            Feature.MAX_PODS,
            Feature.ROLLING_UPDATE,
            Feature.MAX_SURGE,
            Feature.LINUX_NAMESPACES,
            Feature.SUBNETS,
            Feature.POD_CIDR,
            Feature.CLOUD_LABELS,
        }
    ),
    kubernetes_versions=("1.32.3", "1.33.4", "1.34.3"),
    starter=RepositoryStarter(groups=_GROUPS, setup=_SETUP, self_hosted_runner=True),
)
