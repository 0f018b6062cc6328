"""The labels of a group's nodes, and which of them a kubelet may give itself."""

from __future__ import annotations

from kubewright.kube.labels import NO_BALANCERS
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role

GROUP_LABEL = "kubewright/instancegroup"
API_SERVER_LABEL = "node-role.kubernetes.io/api-server"

# The NodeRestriction admission plugin's exceptions within Kubernetes' own namespaces.
_OPEN_NAMESPACES = (".kubelet.kubernetes.io", ".node.kubernetes.io")
_OPEN_LABELS = ("topology.kubernetes.io/region", "topology.kubernetes.io/zone")


def node_labels(name: str, group: InstanceGroupSpec) -> dict[str, str]:
    """Return kOps' labels and our own, without the one that only places kops-controller."""
    of_role = {"node-role.kubernetes.io/node": ""}
    if group.role is Role.CONTROL_PLANE:
        # The service controller picks a load balancer's targets by this label, not by role.
        of_role = {"node-role.kubernetes.io/control-plane": "", NO_BALANCERS: ""}
    elif group.role is Role.API_SERVER:
        of_role = {API_SERVER_LABEL: "", NO_BALANCERS: ""}
    return {
        **of_role,
        "kops.k8s.io/instancegroup": name,
        **group.node_labels,
        GROUP_LABEL: name,
    }


def kubelet_may_set(label: str) -> bool:
    """Return whether a kubelet may set this label on its Node. Others are set through the API."""
    namespace = "." + label.rpartition("/")[0]
    reserved = namespace.endswith((".kubernetes.io", ".k8s.io"))
    return not reserved or namespace.endswith(_OPEN_NAMESPACES) or label in _OPEN_LABELS
