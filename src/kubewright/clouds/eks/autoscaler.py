"""The Cluster Autoscaler on EKS, as objects, so that a plan needs no chart repository."""

from __future__ import annotations

import json

from kubewright.addons.chart import SYSTEM
from kubewright.addons.rbac import binding, cluster_role
from kubewright.addons.values import flags, resources
from kubewright.addons.workloads import in_system, workload
from kubewright.clouds.aws.add_ons import permissions
from kubewright.clouds.aws.add_ons.nodes import autoscaler_arguments
from kubewright.clouds.aws.add_ons.sources import AUTOSCALER, IMAGES_BY_MINOR
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.kube.client import Object
from kubewright.spec.versions import minor

NAME = AUTOSCALER.name
_READ = ("get", "list", "watch")
_WATCHED = {
    "": """configmaps namespaces nodes persistentvolumeclaims persistentvolumes pods podtemplates
        replicationcontrollers services""",
    "apps": "daemonsets deployments replicasets statefulsets",
    "autoscaling.x-k8s.io": "capacitybuffers capacityquotas provisioningrequests",
    "batch": "cronjobs jobs",
    "policy": "poddisruptionbudgets",
    "resource.k8s.io": "deviceclasses resourceclaims resourceslices",
    "storage.k8s.io": "csidrivers csinodes csistoragecapacities storageclasses volumeattachments",
}


def statements(context: ModelContext) -> list[permissions.Statement]:
    """Return its IAM policy. It asks EKS for the labels and taints of a pool that has no node."""
    pools = context.arn("eks", f"nodegroup/{context.name}/*", regional=True)
    describe = {"Effect": "Allow", "Action": ["eks:DescribeNodegroup"], "Resource": [pools]}
    return [*permissions.autoscaler(context.name), describe]


def objects(context: ModelContext, kubernetes: str) -> list[Object]:
    spec = context.spec.cluster_autoscaler
    if not spec.enabled:
        return []
    tag = IMAGES_BY_MINOR.get(minor(kubernetes), {}).get(f"image.{NAME}", f"v{kubernetes}.0")
    # EKS gives both tags to the Auto Scaling group of every node group.
    tags = f"k8s.io/{NAME}/enabled,k8s.io/{NAME}/{context.name}"
    own = {"cloud-provider": "aws", "node-group-auto-discovery": f"asg:tag={tags}"}
    container = {
        "name": NAME,
        "image": spec.image or f"registry.k8s.io/autoscaling/{NAME}:{tag}",
        "command": [f"./{NAME}", *flags(own | autoscaler_arguments(spec))],
        # With a hop limit of 1, it cannot ask the metadata service.
        "env": [{"name": "AWS_REGION", "value": context.region}],
        "livenessProbe": {"httpGet": {"path": "/health-check", "port": 8085}},
        "resources": resources(spec.cpu_request, spec.memory_request),
    }
    pod = {
        "priorityClassName": "system-cluster-critical",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "CriticalAddonsOnly", "operator": "Exists"}],
        "containers": [container],
    }
    found = [*_rbac(), *workload("Deployment", NAME, pod, spec.pod_annotations, replicas=1)]
    if priorities := spec.custom_priority_expander_config:
        text = "".join(f"{key}: {json.dumps(names)}\n" for key, names in sorted(priorities.items()))
        data = {"priorities": text}
        found.append(in_system("v1", "ConfigMap", f"{NAME}-priority-expander", data=data))
    return found


def _rbac() -> list[Object]:
    everywhere = cluster_role(
        NAME,
        *((group, names.split(), _READ) for group, names in _WATCHED.items()),
        ("", ["events"], ["create", "patch"]),
        ("", ["pods/eviction"], ["create"]),
        ("", ["nodes", "pods/status"], ["update"]),
    )
    own = cluster_role(
        NAME, ("", ["configmaps"], ["create"]), ("coordination.k8s.io", ["leases"], ["create"])
    )
    named = cluster_role(
        NAME,
        ("", ["configmaps"], ["delete", "get", "update"]),
        ("coordination.k8s.io", ["leases"], ["get", "update"]),
    )
    names = {"resourceNames": [NAME, f"{NAME}-status"]}
    rules = [*own["rules"], *(rule | names for rule in named["rules"])]
    bound = binding(NAME, NAME, kind="ServiceAccount", name=NAME, namespace=SYSTEM)
    local = {"roleRef": bound["roleRef"] | {"kind": "Role"}, "subjects": bound["subjects"]}
    return [
        everywhere,
        bound,
        in_system(bound["apiVersion"], "Role", NAME, rules=rules),
        in_system(bound["apiVersion"], "RoleBinding", NAME, **local),
    ]
