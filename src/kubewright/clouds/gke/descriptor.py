"""What the gke cloud declares about itself."""

from kubewright.registry.descriptor import (
    API_ACCESS,
    CloudDescriptor,
    RepositoryStarter,
    identity_setup,
)
from kubewright.registry.features import Feature

_SETUP = (
    identity_setup(
        "the variable `GCP_PROVIDER`, a workload identity provider", "`PREVIEW_GCP_PROVIDER`"
    )
    + "\nGrant roles to one environment's OIDC subject, which ends in `:environment:NAME`."
)
_ZONES = "zones: [europe-west1-b, europe-west1-c, europe-west1-d]"
_NODES = f"{{role: Node, machineType: e2-standard-2, minSize: 3, maxSize: 3, {_ZONES}}}"
_STAGING = "{minSize: 1, maxSize: 1, zones: [europe-west1-b]}"
_LOGIN = """
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.%%{job}GCP_PROVIDER }}"""
DESCRIPTOR = CloudDescriptor(
    title="GKE",
    cloud_class="GkeCloud",
    features=frozenset(
        {
            Feature.MANAGED,
            Feature.PRIVATE_NODES,
            Feature.NETWORK_POLICY,
            Feature.CONTROL_PLANE_LOGS,
            Feature.SECRETS_KMS_KEY,
            Feature.IMAGE_TYPES,
            Feature.MAINTENANCE_WINDOW,
            Feature.ROOT_VOLUME_TYPE,
            Feature.MAX_PODS,
            Feature.ROLLING_UPDATE,
            Feature.MAX_SURGE,
            Feature.NETWORK_CIDR,
            Feature.IAM,
            Feature.REGISTRY_ACCESS,
            Feature.ROOT_VOLUME_KEY,
            Feature.API_ALLOWLIST,
            Feature.MACHINE_TYPES,
            Feature.PRIVATE_ENDPOINT,
            Feature.WORKLOAD_IDENTITY,
            Feature.CLOUD_LABELS,
            Feature.ROOT_VOLUME_SIZE,
            Feature.SPOT_POOLS,
            Feature.GKE,
            Feature.PROJECTS,
            Feature.POD_CIDR,
            Feature.GROUP_ZONES,
            Feature.POOL_ZONES,
        }
    ),
    required_fields=("project", "region"),
    location_fields=("project", "region"),
    starter=RepositoryStarter(
        f"\n  project: your-project\n  region: europe-west1{API_ACCESS}\n  privateNodes: true",
        (("nodes", _NODES, _STAGING),),
        setup=_SETUP,
        login_steps=_LOGIN,
    ),
)
