"""Check the groups that Karpenter manages, and those that have a warm pool."""

from kubewright.spec.model.aws.scaling import parse_gates
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role
from kubewright.spec.model.section import CONVERT, fields_by_key
from kubewright.spec.validation.checks.draft import Draft, Group

_NOT_IN_A_NODE_CLASS = """autoscalePriority capacityRebalance compressUserData cpuCredits
    externalLoadBalancers instanceProtection rootVolumeOptimization suspendProcesses tenancy
    warmPool"""
_MIXED = ("spec", "mixedInstancesPolicy")
_LONGEST_POOL_NAME = 63


def check_scaling(draft: Draft) -> None:
    cluster = draft.cluster
    if not all(cluster.is_valid("spec", key) for key in ("karpenter", "networking", "warmPool")):
        return
    for name, group in draft.groups.items():
        if not group.is_valid("spec"):
            continue
        if group.spec.uses_karpenter:
            _check_karpenter(cluster.spec, name, group)
            _check_karpenter_fields(group)
        else:
            _check_warm_pool(cluster.spec, group)


def _check_karpenter(cluster: ClusterSpec, name: str, group: Group) -> None:
    spec, manager = group.spec, ("spec", "manager")
    if not cluster.karpenter.enabled:
        group.report(manager, "needs Karpenter to run", "Set karpenter.enabled in the Cluster.")
    if spec.role is not Role.NODE:
        group.report(manager, "can be Karpenter only for the role Node", "Remove it.")
    if len(name) > _LONGEST_POOL_NAME:
        group.report(manager, "needs a name that fits in a label", "Use up to 63 characters.")
    if spec.minimum and parse_gates(cluster.karpenter.feature_gates).get("StaticCapacity") is False:
        fix = "Remove it, or StaticCapacity=false from karpenter.featureGates."
        group.report(("spec", "minSize"), "needs Karpenter's feature gate StaticCapacity", fix)
    if cluster.pods_use_enis and not spec.names_types:
        message = "is required where the instance type limits the number of pods' addresses"
        group.report(("spec", "machineType"), message, "Add it, or mixedInstancesPolicy.instances.")


def _check_karpenter_fields(group: Group) -> None:
    spec, plain, fields = group.spec, InstanceGroupSpec.empty(), fields_by_key(InstanceGroupSpec)
    message, fix = "is a setting that Karpenter does not have", f"Remove it. {CONVERT}"
    for key in _NOT_IN_A_NODE_CLASS.split():
        if getattr(spec, fields[key][0]) != getattr(plain, fields[key][0]):
            group.report(("spec", key), message, fix)
    if spec.max_price:
        spot = "For spot instances, set mixedInstancesPolicy.onDemandAboveBase to 0."
        group.report(("spec", "maxPrice"), message, f"{spot} {CONVERT}")
    given = spec.mixed_instances_policy.dump() if spec.mixed_instances_policy else {}
    for key in sorted(given.keys() - {"instances", "instanceRequirements", "onDemandAboveBase"}):
        if given[key]:
            group.report((*_MIXED, key), message, fix)
    if given.get("instanceRequirements", {}).get("excludedInstanceTypes"):
        group.report((*_MIXED, "instanceRequirements", "excludedInstanceTypes"), message, fix)
    for key in spec.node_labels:
        domain = "." + key.rpartition("/")[0]
        if domain.endswith((".karpenter.sh", ".karpenter.k8s.aws")):
            group.report(("spec", "nodeLabels", key), "is Karpenter's to set", "Remove it.")


def _check_warm_pool(cluster: ClusterSpec, group: Group) -> None:
    spec, path = group.spec, ("spec", "warmPool")
    if spec.warm_pool and spec.warm_pool.max_size != 0 and not cluster.warm_pool_of(spec):
        group.report(path, "is only for the roles Node and APIServer", "Remove it.")
    if not (pool := cluster.warm_pool_of(spec)):
        return
    if spec.uses_spot or (spec.mixed_instances_policy and not spec.lists_types):
        message = "needs on-demand instances of named types"
        group.report(path, message, "Give this group `warmPool: {maxSize: 0}`.")
    if pool.max_size is not None and pool.min_size > pool.max_size:
        message = (
            f"has the minSize {pool.min_size}, which is more than its maxSize, {pool.max_size}"
        )
        group.report(path, message, "Lower the one, or raise the other.")
