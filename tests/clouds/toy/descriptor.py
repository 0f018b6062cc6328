"""What the toy cloud declares about itself."""

from kubewright.registry.descriptor import CloudDescriptor
from kubewright.registry.features import Feature

DESCRIPTOR = CloudDescriptor(
    title="The toy cloud",
    cloud_class="ToyCloud",
    features=frozenset({Feature.SELF_MANAGED, Feature.SYSTEMD_HOSTS, Feature.UNATTENDED_LAUNCH}),
    kubernetes_versions=("1.33.4", "1.34.3"),
)
