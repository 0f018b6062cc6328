"""Assemble all of a cluster's resources."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence

from kubewright.addons import rbac
from kubewright.addons.chart import Chart
from kubewright.addons.coredns import coredns
from kubewright.addons.releases import for_agent
from kubewright.applier.owner import ADD_ONS, Owner, with_owner_metadata
from kubewright.clouds.aws.add_ons import catalog
from kubewright.clouds.aws.add_ons.context import AwsAddOnContext
from kubewright.clouds.aws.model import (
    access,
    firewall,
    groups,
    iam,
    network,
    storage,
    termination_queue,
)
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.graph.resources import Resource
from kubewright.graph.values import Content, Json
from kubewright.kube.client import Object
from kubewright.node.agent.store_layout import CHARTS_FILE, OBJECTS_FILE
from kubewright.node.config.etcd import members
from kubewright.node.config.machine import MachineConfig
from kubewright.spec.model.roles import Role


def resources(
    context: ModelContext, configs: Mapping[str, MachineConfig], public_keys: str
) -> list[Resource]:
    add_on_context = _add_on_context(context)
    charts = catalog.charts(add_on_context)
    found = [
        *network.network(context),
        *firewall.firewall(context),
        *access.access(context),
        *iam.iam(context, charts),
        *storage.volumes(context),
        *groups.groups(context, configs),
        *termination_queue.notices(context),
        *_add_on_files(context, add_on_context, charts),
        *(storage.discovery_files(context, public_keys) if context.issuer else ()),
    ]
    return [
        Resource(each.kind, each.name, {k: v for k, v in each.attributes.items() if v is not None})
        for each in found
    ]


def charts(context: ModelContext) -> list[Chart]:
    return catalog.charts(_add_on_context(context))


def name_server(context: ModelContext) -> list[Object]:
    image = f"registry.k8s.io/coredns/coredns:v{context.status.versions['coredns']}"
    chosen = context.groups(Role.CONTROL_PLANE) | context.groups(Role.NODE)
    return coredns(context.spec, image, nodes=sum(group.minimum for group in chosen.values()))


def _add_on_context(context: ModelContext) -> AwsAddOnContext:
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
    )


def _add_on_files(
    context: ModelContext, add_on_context: AwsAddOnContext, charts: Sequence[Chart]
) -> Iterator[Resource]:
    """Yield the files from which the control plane installs the add-ons."""
    # Labelled as an apply labels them, so that it finds nothing to do.
    shared = [
        with_owner_metadata(each, Owner(ADD_ONS), None)
        for each in rbac.access() + name_server(context)
    ]
    objects = catalog.objects(add_on_context)
    text = json.dumps({"shared": shared, "own": objects}, indent=1, sort_keys=True) + "\n"
    yield storage.file(context, "add-on-objects", context.store_url, OBJECTS_FILE, Content(text))
    releases = Json()
    for chart in charts:
        role = iam.add_on_role(context, chart)
        arn = context.arn("iam", f"role/{role}") if role else ""
        releases[chart.name] = for_agent(add_on_context, chart, arn)
    yield storage.file(context, "add-on-charts", context.store_url, CHARTS_FILE, releases)
