"""What the aks cloud declares about itself."""

from kubewright.registry.descriptor import CloudDescriptor, RepositoryStarter, identity_setup
from kubewright.registry.features import Feature

_CLUSTER_FIELDS = """
  region: westeurope
  aks:
    subscriptionID: 00000000-0000-0000-0000-000000000000
    resourceGroup: your-group"""
_SETUP = (
    identity_setup(
        "the variable `AZURE_CLIENT_ID`, of a managed identity", "`PREVIEW_AZURE_CLIENT_ID`"
    )
    + "\nAn identity must trust only its environment's OIDC subject, which ends in "
    "`:environment:NAME`.\nSet `AZURE_TENANT_ID` and `AZURE_SUBSCRIPTION_ID` for the "
    "repository."
)
_LOGIN = """
      - uses: azure/login@v2
        with:
          client-id: ${{ vars.%%{job}AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          subscription-id: ${{ vars.AZURE_SUBSCRIPTION_ID }}"""
DESCRIPTOR = CloudDescriptor(
    title="AKS",
    cloud_class="AksCloud",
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
            Feature.API_ALLOWLIST,
            Feature.MACHINE_TYPES,
            Feature.PRIVATE_ENDPOINT,
            Feature.WORKLOAD_IDENTITY,
            Feature.CLOUD_LABELS,
            Feature.ROOT_VOLUME_SIZE,
            Feature.SPOT_POOLS,
            Feature.AKS,
            Feature.POD_CIDR,
            Feature.GROUP_ZONES,
            Feature.POOL_ZONES,
        }
    ),
    required_fields=("region", "aks.subscriptionID", "aks.resourceGroup"),
    requires_machine_type=True,
    location_fields=("aks.subscriptionID", "aks.resourceGroup"),
    starter=RepositoryStarter(
        _CLUSTER_FIELDS, machine_type="Standard_D2s_v5", setup=_SETUP, login_steps=_LOGIN
    ),
)
