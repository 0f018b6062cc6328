"""What the add-ons for AWS need to know of a cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kubewright.addons.chart import AddOnContext
from kubewright.clouds.aws import tag_names

CLUSTER_TAG = "KubernetesCluster"


@dataclass(frozen=True, kw_only=True)
class AwsAddOnContext(AddOnContext):
    cluster_id: str
    region: str
    partition: str
    account: str
    queue_url: str
    queue_arn: str
    zone_id: str
    uses_irsa: bool
    """Whether each controller has an IAM role of its own, rather than the control plane's."""
    service_account_roles: Mapping[str, str] = field(default_factory=dict)
    """The ARN of the IRSA role of each of the user's service accounts, by NAMESPACE/NAME."""
    group_priorities: Mapping[str, int] = field(default_factory=dict)
    """The autoscalePriority of each autoscaling group that the autoscaler may resize."""
    has_api_server_groups: bool = False
    karpenter_queue_arn: str = ""
    karpenter_roles: Sequence[str] = ()
    """The ARNs of the IAM roles of the instances that Karpenter launches."""
    has_static_node_pools: bool = False

    @property
    def tags(self) -> dict[str, str]:
        """The tags for what a controller creates, by which `delete cluster` finds it."""
        return {
            f"kubernetes.io/cluster/{self.name}": "owned",
            CLUSTER_TAG: self.name,
            tag_names.MADE_FOR: self.cluster_id,
        }
