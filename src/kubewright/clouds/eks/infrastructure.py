"""The VPC and IAM roles that an EKS cluster needs, and what it leaves behind, as AWS resources."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from kubewright.clouds.aws.api import Aws, Raw, tags_of, where
from kubewright.clouds.aws.drivers import firewall, iam, leftovers, network
from kubewright.clouds.aws.drivers.base import (
    GONE,
    NOT_YET,
    AwsDeletingDriver,
    AwsDriver,
    ResourceCache,
    each_of,
    pick,
)
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.model.iam import own_policies, role_with_policies
from kubewright.clouds.aws.model.network import network as network_resources
from kubewright.clouds.aws.model.policies import trust_in_instances
from kubewright.clouds.aws.names import within
from kubewright.clouds.cloud import Teardown
from kubewright.clouds.eks.defaults import AccountRole, account_roles
from kubewright.clouds.eks.status import EksStatus
from kubewright.clouds.eks.templates import UnusedTemplate
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.graph.resources import Graph, Resource
from kubewright.graph.values import Ref
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.cluster import Subnet as SubnetSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role

CLUSTER, NODES = "cluster", "nodes"
ROLES = {CLUSTER: Role.CONTROL_PLANE, NODES: Role.NODE}
PUBLIC_ADDRESSES = "MapPublicIpOnLaunch"
_BARRED_ZONES = ("cac1-az3", "use1-az3", "usw1-az2")
_POLICIES = {
    CLUSTER: ("AmazonEKSClusterPolicy",),
    NODES: (
        "AmazonEKSWorkerNodePolicy",
        "AmazonEKS_CNI_Policy",
        "AmazonEC2ContainerRegistryPullOnly",
    ),
}


class Subnet(network.Subnet):
    """A managed node group leaves it to the subnet whether its machines get public addresses."""

    def read(self, name: str, raw: Raw) -> Raw:
        return super().read(name, raw) | pick(raw, PUBLIC_ADDRESSES)

    def make(self, name: str, new: Raw) -> Raw:
        raw = super().make(name, new)
        if new[PUBLIC_ADDRESSES]:
            self.change(name, raw, new, {})
        return raw

    def change(self, name: str, raw: Raw, new: Raw, old: Raw) -> None:
        given = {**pick(raw, self.key), PUBLIC_ADDRESSES: {"Value": new[PUBLIC_ADDRESSES]}}
        self.call("modify_subnet_attribute", retry_on=NOT_YET, **given)


class OidcProvider(iam.OidcProvider):
    def find(self) -> dict[str, Raw]:
        """Describe all of the region's EKS providers.

        Nothing tells a deleted cluster's issuer.
        """

        def describe(at: Raw) -> Raw:
            raw = self.call("get_open_id_connect_provider", ignore=GONE, **at)
            return raw and raw | at

        if not EksStatus.of(self.context.status).had_workload_identity:
            return {}
        listed = self.call("list_open_id_connect_providers")["OpenIDConnectProviderList"]
        near = [{self.key: e["Arn"]} for e in listed if f"eks.{self.context.region}." in e["Arn"]]
        return self.only_ours({raw["Url"]: raw for raw in each_of(describe, near) if raw})


class ServiceSecurityGroup(leftovers.ServiceSecurityGroup):
    def find(self) -> dict[str, Raw]:
        """Leave out the groups that an imported cluster's creator tagged as the cluster's own."""
        found, was_imported = super().find(), ManagedStatus.of(self.context.status).imported_id
        made = ("eks-cluster-sg-", "k8s-")
        return {
            k: v for k, v in found.items() if not was_imported or v["GroupName"].startswith(made)
        }


class PodInterface(leftovers.PodInterface):
    """The nodes' security group is EKS' own, and has Kubernetes' tag."""

    kind_of_groups = "ServiceSecurityGroup"
    needs = ("Subnet", kind_of_groups)


_DESIRED: tuple[type[AwsDriver], ...] = (
    *(network.Vpc, network.VpcCidr, Subnet, network.InternetGateway, network.ElasticIp),
    *(network.NatGateway, network.RouteTable, network.Route, network.RouteTableAssociation),
    *(iam.Role, iam.RolePolicy, iam.PolicyAttachment),
)
_LEFTOVERS: tuple[type[AwsDeletingDriver], ...] = (
    *(OidcProvider, firewall.SecurityGroup, ServiceSecurityGroup, PodInterface),
    *(leftovers.ServiceBalancer, leftovers.ClassicServiceBalancer, leftovers.ServiceTargetGroup),
    *(leftovers.PersistentVolume, UnusedTemplate),
)


def role_name(context: ModelContext, holder: str) -> str:
    """Return a role's name, with the region in it: IAM is global, and cluster names are not."""
    return within(context.names.of(f"{holder}.{context.region}"), 64)


def existing_role(context: ModelContext, holder: str) -> str | None:
    return (
        context.spec.eks.cluster_role_arn if holder == CLUSTER else context.spec.eks.node_role_arn
    )


def role_arn(context: ModelContext, holder: str) -> str:
    return existing_role(context, holder) or context.arn(
        "iam", f"role/{role_name(context, holder)}"
    )


def architecture(context: ModelContext, group: str) -> str:
    """Return the group's architecture. EKS' default instance type is the same as ours."""
    return context.architecture(context.manifest.groups[group])


def account_role_name(context: ModelContext, role: AccountRole) -> str:
    return role_name(context, f"{role.name}.{role.namespace}.sa")


def account_role_arn(context: ModelContext, role: AccountRole) -> str:
    return context.arn("iam", f"role/{account_role_name(context, role)}")


def barred_zones(aws: Aws) -> tuple[str, ...]:
    """Return this account's names for the zones in which EKS runs no control plane."""
    zones = aws.call("ec2", "describe_availability_zones")["AvailabilityZones"]
    return tuple(sorted(each["ZoneName"] for each in zones if each["ZoneId"] in _BARRED_ZONES))


def control_plane_subnets(context: ModelContext) -> list[str]:
    """Return the control plane's subnets.

    It cannot spread to a new zone, so later ones are for nodes.
    """
    subnets, before = context.spec.subnets, EksStatus.of(context.status).control_plane_subnets
    exists = ManagedStatus.of(context.status).cloud_id or context.status.terraform
    kept = [each for each in subnets if each.name in before]
    barred = EksStatus.of(context.status).barred_zones or ()
    subnets = [each for each in subnets if each.zone not in barred]
    stays = exists and len({each.zone for each in kept}) > 1
    return sorted(each.name for each in (kept if stays else subnets))


def node_subnets(spec: ClusterSpec, group: InstanceGroupSpec) -> list[SubnetSpec]:
    """Return a group's subnets. With privateNodes, one that names none is in the private ones."""
    found = spec.subnets_of(group)
    return [each for each in found if group.subnets or not (spec.private_nodes and each.is_public)]


def subnets(context: ModelContext, names: Collection[str]) -> list[Ref | str]:
    return [context.subnet(each) for each in context.spec.subnets if each.name in names]


def subnet_names(aws: Aws, context: ModelContext) -> dict[str, str]:
    """Return by id. It has those of our own too that the spec no longer has."""
    own = ResourceCache(aws, context, (), [Subnet]).drivers["Subnet"].found
    found = {raw["SubnetId"]: name.removesuffix(context.names.of("")) for name, raw in own.items()}
    return found | {each.id: each.name for each in context.spec.subnets if each.id}


def resources(context: ModelContext) -> list[Resource]:
    public = {context.names.of(each.name): each.is_public for each in context.spec.subnets}
    found = []
    for each in (*network_resources(context), *_roles(context)):
        given = {key: value for key, value in each.attributes.items() if value is not None}
        more = {PUBLIC_ADDRESSES: public[each.name]} if each.kind == "Subnet" else {}
        found.append(replace(each, attributes=given | more))
    return found


def cache(aws: Aws, context: ModelContext) -> ResourceCache:
    return ResourceCache(aws, context, resources(context), (*_DESIRED, UnusedTemplate))


def teardown(aws: Aws, context: ModelContext, *, name_conflict: bool) -> Teardown:
    """Return what to delete.

    In an existing VPC, what carries the cluster's name is its own, unless another has that name
    now.
    """
    everything = ResourceCache(aws, context, resources(context), (*_DESIRED, *_LEFTOVERS))
    if context.spec.network_id and not name_conflict:
        everything.existing_vpcs.add(context.spec.network_id)
    volumes = everything.drivers["PersistentVolume"]
    assert isinstance(volumes, leftovers.PersistentVolume)
    volumes.observe()
    notes = [*volumes.kept_notes, *(() if name_conflict else _other_instances(aws, context))]
    return Teardown(Graph(list(everything.drivers.values()), ()), kept_notes=tuple(notes))


def _other_instances(aws: Aws, context: ModelContext) -> Iterator[str]:
    """Name the cluster's instances that no node group has, such as Karpenter's."""
    owned = {f"tag:kubernetes.io/cluster/{context.name}": "owned"}
    filters = where(instance_state_name=["pending", "running", "stopped"], **owned)
    listed = aws.pages("ec2", "describe_instances", "Reservations", Filters=filters)
    instances = (each for reservation in listed for each in reservation["Instances"])
    if ids := [
        each["InstanceId"] for each in instances if "eks:nodegroup-name" not in tags_of(each)
    ]:
        yield (
            f"No node group has the instances {', '.join(sorted(ids))}, so they are kept. Delete "
            "Karpenter's NodePools first, or terminate them."
        )


def _roles(context: ModelContext) -> Iterator[Resource]:
    in_eks = trust_in_instances(context) | {"Principal": {"Service": "eks.amazonaws.com"}}
    trusts = {CLUSTER: in_eks} | (
        {NODES: trust_in_instances(context)} if context.manifest.groups else {}
    )
    for holder, trust in trusts.items():
        if not existing_role(context, holder):
            name, partition = role_name(context, holder), context.aws_status.partition
            further, arns = own_policies(context.spec, ROLES[holder])
            arns += [f"arn:{partition}:iam::aws:policy/{each}" for each in _POLICIES[holder]]
            yield from role_with_policies(
                context, name, trust, {f"additional.{name}": further}, arns
            )
    for role in account_roles(context):
        name, inline = account_role_name(context, role), list(role.statements)
        trust = _trust_in_pods(context, role)
        yield from role_with_policies(context, name, trust, {name: inline}, role.policy_arns)


def _trust_in_pods(context: ModelContext, role: AccountRole) -> Raw:
    tags = {
        "eks-cluster-arn": context.arn("eks", f"cluster/{context.name}", regional=True),
        "kubernetes-namespace": role.namespace,
        "kubernetes-service-account": role.name,
    }
    return {
        "Effect": "Allow",
        "Principal": {"Service": "pods.eks.amazonaws.com"},
        "Action": ["sts:AssumeRole", "sts:TagSession"],
        "Condition": {"StringEquals": {f"aws:RequestTag/{k}": v for k, v in tags.items()}},
    }
