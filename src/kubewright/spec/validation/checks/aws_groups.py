"""Check the placement of groups on AWS, and their settings that only work together."""

import re
from datetime import timedelta
from pathlib import PurePosixPath
from typing import get_args

from kubewright.errors import FieldPath, KubewrightError
from kubewright.spec.durations import parse_duration
from kubewright.spec.model.aws.machines import MACHINE_TYPE
from kubewright.spec.model.aws.values import VolumeType
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.roles import Role
from kubewright.spec.model.section import CONVERT, bare
from kubewright.spec.model.values import choose, describe
from kubewright.spec.validation.checks.draft import Draft, Group, repeats
from kubewright.spec.validation.reading import Reading

_OUR_TAGS = ("aws:", "kubewright/", "kubernetes.io/cluster/")
_OUR_UNITS = ("containerd", "etcd", "kube-", "kubelet", "kubewright-")
_FOR_THE_AGENT = """containerd fileAssets hooks kubelet packages sysctlParameters taints
    updatePolicy
    volumeMounts"""
_RESERVED_DEVICE = re.compile(r"/dev/(sd|xvd)(a1?|[uv])")
_WRITTEN_BEFORE_MOUNTS = (
    *("/etc/kubernetes", "/opt/kubewright/bin", "/opt/cni/bin", "/usr/bin"),
    *("/var/lib/etcd", "/var/lib/kubewright"),
)


def check_aws_groups(draft: Draft) -> None:
    for group in draft.groups.values():
        check_tags(group)
        check_hooks(group)
        _check_market(group)
        _check_lifetime(group)
        if group.is_valid("spec"):
            check_instances(group)
            _check_settings(group)
            _check_volumes(group)
            if draft.cluster.is_valid("spec", "subnets"):
                _check_placement(draft.cluster.spec, group)


def check_tags(owner: Reading[ClusterSpec] | Group) -> None:
    for key, value in owner.spec.cloud_labels.items():
        path = ("spec", "cloudLabels", key)
        if key.lower().startswith(_OUR_TAGS) or key in ("Name", "KubernetesCluster"):
            owner.report(path, "is a tag that AWS or Kubewright sets", "Choose another key.")
        elif not 0 < len(key) <= 128 or len(value) > 256:
            owner.report(path, "is too long for a tag", "Use 128 characters, and 256 for a value.")
        # IAM, S3 and the load balancers take no others.
        elif not all(each.isalnum() or each in " _.:/=+-@" for each in key + value):
            fix = "Use letters, digits, spaces and _ . : / = + - @."
            owner.report(path, "has a character that AWS refuses in a tag", fix)


def check_hooks(owner: Reading[ClusterSpec] | Group) -> None:
    if not owner.is_valid("spec", "hooks"):
        return
    hooks = owner.spec.hooks
    for index, hook in enumerate(hooks):
        path = ("spec", "hooks", index)
        if not hook.disabled and (hook.manifest is None) == (hook.exec_container is None):
            owner.report(path, "needs one thing to run", "Give it manifest or execContainer.")
        if hook.use_raw_manifest and (hook.requires or hook.before or hook.exec_container):
            fix = "Write them into the manifest, or remove useRawManifest."
            owner.report(path, "has settings that a raw manifest leaves no room for", fix)
        if (hook.name or "").startswith(_OUR_UNITS):
            owner.report((*path, "name"), "starts like a unit of the node's own", "Rename it.")
    named = ((i, hook.name.removesuffix(".service")) for i, hook in enumerate(hooks) if hook.name)
    for index in repeats(named):
        owner.report(("spec", "hooks", index, "name"), "is an earlier hook's", "Rename one.")


def _check_market(group: Group) -> None:
    mixed, at = group.spec.mixed_instances_policy, ("spec", "mixedInstancesPolicy")
    if not mixed:
        return
    if mixed.spot_instance_pools and mixed.spot_strategy != "lowest-price":
        fix = f"Set spotAllocationStrategy to lowest-price, or remove it. {CONVERT}"
        group.report((*at, "spotInstancePools"), "is only for the lowest price", fix)
    if mixed.instance_requirements and mixed.instances:
        group.report((*at, "instanceRequirements"), "cannot be set beside instances", "Keep one.")
    elif mixed.instance_requirements:
        strategies = {"onDemand": mixed.on_demand_strategy, "spot": mixed.spot_strategy}
        for key in (key for key, chosen in strategies.items() if "prioritized" in chosen):
            message = "needs a list of instances to take the priorities from"
            group.report((*at, f"{key}AllocationStrategy"), message, "Remove it.")


def _check_volumes(group: Group) -> None:
    spec = group.spec
    for index, volume in enumerate(spec.volumes):
        at = ("spec", "volumes", index)
        for key, message in volume.disk.faults().items():
            group.report((*at, key.lower()), message, "Change it, or the type.")
        if volume.key and not volume.encrypted:
            group.report((*at, "key"), "needs an encrypted volume", "Remove it, or encrypted.")
        if _RESERVED_DEVICE.fullmatch(volume.device):
            message = "is kept for the root volume or for etcd's"
            group.report((*at, "device"), message, "Use one from /dev/xvdb to /dev/xvdt.")
    for key, field, values in (
        ("volumes", "device", [each.device for each in spec.volumes]),
        ("volumeMounts", "device", [each.device for each in spec.volume_mounts]),
        ("volumeMounts", "path", [each.path for each in spec.volume_mounts]),
    ):
        for index in repeats(enumerate(values)):
            group.report(("spec", key, index, field), "is an earlier entry's", "Choose another.")
    for index, mount in enumerate(spec.volume_mounts):
        if any(PurePosixPath(each).is_relative_to(mount.path) for each in _WRITTEN_BEFORE_MOUNTS):
            message = "would hide files that the node needs"
            fix = "Choose another directory, such as /data or /var/lib/containerd."
            group.report(("spec", "volumeMounts", index, "path"), message, fix)


def _check_lifetime(group: Group) -> None:
    try:
        lifetime = parse_duration(group.spec.max_instance_lifetime or "0")
    except KubewrightError:
        lifetime = timedelta.max
    if lifetime and not timedelta(days=1) <= lifetime <= timedelta(days=365):
        fix = "Use from 24h to 8760h, or 0 for no limit."
        group.report(("spec", "maxInstanceLifetime"), "is outside what AWS allows", fix)


def check_instances(group: Group) -> None:
    """Check the instance type, the root volume and the user data."""
    spec = group.spec
    if spec.root_volume_type not in (types := get_args(bare(VolumeType))):
        message = f"{describe(spec.root_volume_type)} is not a type of EBS root volume"
        group.report(("spec", "rootVolumeType"), message, choose(spec.root_volume_type, types))
    if not (spec.root_volume_encryption_key or "arn:").startswith("arn:"):
        fix = "Write it like arn:aws:kms:us-east-1:123456789012:key/ID."
        group.report(("spec", "rootVolumeEncryptionKey"), "is not an ARN", fix)
    if spec.machine_type and not re.fullmatch(MACHINE_TYPE, spec.machine_type):
        message = f"{describe(spec.machine_type)} is not an instance type"
        group.report(("spec", "machineType"), message, "Write it like t3.medium.")
    for key, message in spec.root_disk.faults().items():
        group.report(("spec", f"rootVolume{key}"), message, "Change it, or the type.")
    if spec.root_volume_encryption_key and not spec.root_volume_encryption:
        path: FieldPath = ("spec", "rootVolumeEncryptionKey")
        group.report(path, "needs an encrypted volume", "Remove it, or rootVolumeEncryption.")
    for index in repeats(enumerate(each.name for each in spec.additional_user_data)):
        path = ("spec", "additionalUserData", index, "name")
        group.report(path, "is an earlier part's", "Rename one.")


def _check_settings(group: Group) -> None:
    spec = group.spec
    for index, each in enumerate(spec.external_load_balancers):
        if bool(each.load_balancer_name) == bool(each.target_group_arn):
            fix = "Give it one of loadBalancerName and targetGroupArn."
            group.report(("spec", "externalLoadBalancers", index), "needs one target", fix)
    for index, part in enumerate(spec.additional_user_data):
        if not part.type.startswith("text/"):
            path = ("spec", "additionalUserData", index, "type")
            group.report(path, "is read only by EKS' own AMIs", "Use kubelet or containerd.")
    if spec.role is Role.BASTION:
        for key in _FOR_THE_AGENT.split():
            if spec.dump().get(key):
                message = "cannot be set on a bastion, which runs no agent"
                group.report(("spec", key), message, "Use additionalUserData.")


def _check_placement(cluster: ClusterSpec, group: Group) -> None:
    subnets = cluster.subnets_of(group.spec)
    path = ("spec", "subnets")
    zones = {each.zone for each in subnets}
    if None not in zones and (others := sorted(set(group.spec.zones) - zones)):
        message = f"has {', '.join(others)}, where the group has no subnet"
        # kOps goes by the subnets alone.
        say = group.warn if group.spec.subnets else group.report
        say(("spec", "zones"), message, "Remove it, or add a subnet there.")
    elif not subnets and cluster.subnets and not group.spec.subnets:
        group.report(path, "is required where every subnet is Utility", "Name the group's subnets.")
    if len({each.is_public for each in subnets}) > 1:
        group.report(path, "mixes public and private subnets", "Split the group in two.")
    if group.spec.role is Role.CONTROL_PLANE and len({s.zone for s in subnets if s.zone}) > 1:
        message = "must be in one zone for the control plane, whose volumes cannot leave theirs"
        group.report(path, message, "Make one group in each zone, each with its subnet.")
