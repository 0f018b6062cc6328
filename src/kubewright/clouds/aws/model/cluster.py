"""Assemble all of a cluster's resources."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

from kubewright.addons import rbac
from kubewright.addons.chart import Chart
from kubewright.addons.coredns import coredns, replicas_for
from kubewright.addons.releases import for_agent
from kubewright.applier.owner import ADD_ONS, Owner, with_owner_metadata
from kubewright.clouds.aws.add_ons import catalog
from kubewright.clouds.aws.add_ons.context import AwsAddOnContext
from kubewright.clouds.aws.model import (
    access,
    firewall,
    groups,
    iam,
    karpenter,
    network,
    storage,
    termination_queue,
)
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.model.gpus import has_gpus
from kubewright.graph.resources import Resource
from kubewright.graph.values import Content, Json
from kubewright.kube.client import Object
from kubewright.node.agent.store_layout import CHARTS_FILE, OBJECTS_FILE
from kubewright.node.config.etcd import members
from kubewright.node.config.machine import MachineConfig
from kubewright.node.host.egress import image_mirror
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role


def resources(
    context: ModelContext, configs: Mapping[str, MachineConfig], public_keys: str
) -> list[Resource]:
    found = [
        *network.network(context),
        *firewall.firewall(context),
        *access.access(context),
        *iam.iam(context, charts(context)),
        *storage.volumes(context),
        *groups.groups(context, configs),
        *termination_queue.notices(context),
        *_add_on_files(context, configs),
        *(storage.discovery_files(context, public_keys) if context.issuer else ()),
    ]
    return [
        replace(each, attributes={k: v for k, v in each.attributes.items() if v is not None})
        for each in found
    ]


def charts(context: ModelContext) -> list[Chart]:
    return catalog.charts(_add_on_context(context))


def releases(context: ModelContext) -> Json:
    """Return each chart by its name, as the agent gets it."""
    found, add_on_context = Json(), _add_on_context(context)
    for chart in catalog.charts(add_on_context):
        role = iam.add_on_role(context, chart)
        arn = context.arn("iam", f"role/{role}") if role else ""
        found[chart.name] = for_agent(add_on_context, chart, arn)
    return found


def name_server(context: ModelContext) -> list[Object]:
    usual = f"registry.k8s.io/coredns/coredns:v{context.status.versions['coredns']}"
    nodes = sum(group.minimum for group in context.manifest.node_groups.values())
    image = context.spec.kube_dns.core_dns_image or usual
    objects = coredns(
        context.spec,
        image,
        nodes=None if _autoscales_dns(context) else nodes,
        on_port_53=context.aws_status.dns_on_port_53,
    )
    image_mirror(context.spec).rewrite(objects)
    return objects


def own_objects(context: ModelContext) -> list[Object]:
    """Return the add-ons' objects that are in no chart."""
    objects = catalog.objects(_add_on_context(context))
    image_mirror(context.spec).rewrite(objects)
    return objects


def _autoscales_dns(context: ModelContext) -> bool:
    if (chosen := context.spec.kube_dns.autoscale) is not None:
        return chosen
    groups = context.manifest.node_groups.values()
    fewest, most = sum(each.minimum for each in groups), sum(each.maximum for each in groups)
    return context.aws_status.dns_autoscaler_by_default and replicas_for(most) > replicas_for(
        fewest
    )


def _add_on_context(context: ModelContext) -> AwsAddOnContext:
    node_pools = karpenter.managed_groups(context).values()
    return AwsAddOnContext(
        name=context.name,
        cluster_id=context.cluster_id,
        spec=context.spec,
        kubernetes=context.status.kubernetes,
        versions=context.status.versions,
        region=context.region,
        partition=context.aws_status.partition,
        account=context.aws_status.account,
        control_plane_size=len(members(context.manifest)),
        queue_url=termination_queue.queue_url(context),
        queue_arn=termination_queue.queue_arn(context),
        zone_id=context.zone_id,
        uses_irsa=context.spec.iam.use_service_account_external_permissions,
        control_plane_taints=tuple(sorted(context.aws_status.control_plane_taints)),
        autoscales_dns=_autoscales_dns(context),
        proxy_variables=context.proxy_variables,
        service_account_roles={
            f"{each.namespace}/{each.name}": context.arn(
                "iam", f"role/{context.names.account_role(each.name, each.namespace)}"
            )
            for each in context.spec.iam.service_account_external_permissions
        },
        group_priorities={
            context.names.group(name, Role.NODE): group.autoscale_priority
            for name, group in context.groups(Role.NODE).items()
            if group.autoscale and not group.uses_karpenter
        },
        has_gpus=any(has_gpus(context, each) for each in context.manifest.groups.values()),
        has_api_server_groups=bool(context.groups(Role.API_SERVER)),
        karpenter_queue_arn=context.arn("sqs", context.names.karpenter_queue, regional=True),
        karpenter_roles=sorted({_role_arn(context, each) for each in node_pools}),
        has_static_node_pools=any(each.minimum for each in node_pools),
    )


def _role_arn(context: ModelContext, group: InstanceGroupSpec) -> str:
    if group.iam.profile:
        return context.aws_status.profile_roles[group.iam.profile]
    return context.arn("iam", f"role/{context.names.role(group.role)}")


def _add_on_files(
    context: ModelContext, configs: Mapping[str, MachineConfig]
) -> Iterator[Resource]:
    """Yield the files from which the control plane installs the add-ons."""
    # Labelled as an apply labels them, so that it finds nothing to do.
    shared = [
        with_owner_metadata(each, Owner(ADD_ONS), None)
        for each in rbac.access() + name_server(context)
    ]
    objects = [*own_objects(context), *karpenter.objects(context, configs)]
    text = json.dumps({"shared": shared, "own": objects}, indent=1, sort_keys=True) + "\n"
    yield storage.file(context, "add-on-objects", context.store_url, OBJECTS_FILE, Content(text))
    yield storage.file(context, "add-on-charts", context.store_url, CHARTS_FILE, releases(context))
