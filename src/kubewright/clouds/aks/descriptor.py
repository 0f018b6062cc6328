"""What the aks cloud declares about itself."""

from kubewright.registry.descriptor import (
    API_ACCESS,
    ONE_NODE,
    CloudDescriptor,
    RepositoryStarter,
    identity_setup,
)
from kubewright.registry.features import Feature

_NODES = (
    '{role: Node, machineType: Standard_D2s_v5, minSize: 3, maxSize: 3, zones: ["1", "2", "3"]}'
)
_CLUSTER_FIELDS = """
  region: westeurope
  privateNodes: true
  aks:
    subscriptionID: 00000000-0000-0000-0000-000000000000
    resourceGroup: your-group"""
_SETUP = (
    identity_setup(
        "the variable `AZURE_CLIENT_ID`, of a managed identity", "`PREVIEW_AZURE_CLIENT_ID`"
    )
    + "\nAn identity must trust only its environment's OIDC subject, which ends in "
    "`:environment:NAME`.\nSet `AZURE_TENANT_ID` for the repository."
)
_LOGIN = """
      # azure/login's session cannot be renewed, so a long roll would outlive it.
      - name: Keep a federated token for Azure
        run: |
          file="$RUNNER_TEMP/azure-token"
          renew() {
            curl -fsS -H "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" \\
              "$ACTIONS_ID_TOKEN_REQUEST_URL&audience=api://AzureADTokenExchange" |
              jq -ej .value > "$file.new" && mv "$file.new" "$file"
          }
          renew
          while sleep 120; do renew || true; done > /dev/null 2>&1 &
          {
            echo "AZURE_FEDERATED_TOKEN_FILE=$file"
            echo "AZURE_CLIENT_ID=$CLIENT"
            echo "AZURE_TENANT_ID=$TENANT"
          } >> "$GITHUB_ENV"
        env:
          CLIENT: ${{ vars.%%{job}AZURE_CLIENT_ID }}
          TENANT: ${{ vars.AZURE_TENANT_ID }}"""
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
        _CLUSTER_FIELDS + API_ACCESS,
        (("nodes", _NODES, ONE_NODE),),
        setup=_SETUP,
        login_steps=_LOGIN,
    ),
)
