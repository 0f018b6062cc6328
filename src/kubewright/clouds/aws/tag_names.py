"""The tags by which operators and agents find a cluster's resources.

Machines outlive releases, so none of these may change.
"""

from __future__ import annotations

CLUSTER_ID = "kubewright/cluster-id"
RESOURCE = "kubewright/resource"
GROUP = "kops.k8s.io/instancegroup"
CONTROL_PLANE, BASTION = "k8s.io/role/control-plane", "k8s.io/role/bastion"
API_SERVER = "k8s.io/role/apiserver"
# Karpenter puts the first on its instances, and the second on its launch templates too.
NODE_POOL, NODE_CLASS = "karpenter.sh/nodepool", "karpenter.k8s.aws/ec2nodeclass"
# On etcd's volumes.
MEMBER, ETCD = "kubewright/member", "kubewright/etcd"
# On instances.
CONFIG = "kubewright/config"
HELD_BACK = "kubewright/held-back-at"
KEYS, EXPIRES = "kubewright/keys", "kubewright/expires"
REPLACES, DEREGISTERED = "kubewright/replaces", "kubewright/withdrawn"
DETACHED = "kops.k8s.io/detached-from-asg"
# On the volumes of Kubernetes' PersistentVolumes.
MADE_FOR, RETAINED = "kubewright/made-for", "kubewright/retained"

WARM_POOL_HOOK = "kops-warmpool"
"""The lifecycle hook that an agent completes. It is no tag, but may not change either."""
