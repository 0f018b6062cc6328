"""Azure Kubernetes Service."""

from typing import Annotated, Literal

from kubewright.spec.model.section import Section, option
from kubewright.spec.model.services import FreeForm
from kubewright.spec.model.values import Text, Word, matching

SubnetId = Annotated[
    Text,
    matching(
        r"(?i)/subscriptions/[^/\s]+/resourceGroups/[^/\s]+/providers/Microsoft\.Network"
        r"/virtualNetworks/[^/\s]+/subnets/[^/\s]+",
        "a subnet's resource id",
        "Give the id that `az network vnet subnet show` prints.",
    ),
]

WorkspaceId = Annotated[
    Text,
    matching(
        r"(?i)/subscriptions/[^/\s]+/resourceGroups/[^/\s]+/providers"
        r"/Microsoft\.OperationalInsights/workspaces/[^/\s]+",
        "a workspace's resource id",
        "Give the id that `az monitor log-analytics workspace show` prints.",
    ),
]


class Aks(Section):
    subscription_id: Word | None = option("The subscription. Required.", key="subscriptionID")
    resource_group: Word | None = option("An existing resource group. Required.")
    subnet_id: SubnetId | None = option(
        "An existing subnet for the nodes; if unset, AKS makes a network.", key="subnetID"
    )
    upgrade_channel: Literal["none", "patch", "stable", "rapid", "node-image"] | None = option(
        "What AKS upgrades by itself; if unset, none at first, and then left as it is."
    )
    tier: Literal["Free", "Standard", "Premium"] | None = option(
        "The control plane's pricing tier; if unset, Free at first, and then left as it is."
    )
    outbound_type: (
        Literal["loadBalancer", "managedNATGateway", "userAssignedNATGateway", "userDefinedRouting"]
        | None
    ) = option("How nodes reach the internet; if unset, through the load balancer.")
    log_workspace_id: WorkspaceId | None = option(
        "An existing Log Analytics workspace for controlPlaneLogs; if unset, one is created.",
        key="logWorkspaceID",
    )
    overrides: FreeForm = option("Fields of AKS' ManagedCluster resource that have no field here.")
