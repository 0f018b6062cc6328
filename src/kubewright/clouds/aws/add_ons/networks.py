"""The pod networks that give pods addresses of the VPC."""

from __future__ import annotations

import json
from dataclasses import replace

from kubewright.addons import networks
from kubewright.addons.chart import Chart, Controller, Values
from kubewright.clouds.aws.add_ons import permissions
from kubewright.clouds.aws.add_ons.context import AwsAddOnContext
from kubewright.clouds.aws.add_ons.sources import VPC_CNI
from kubewright.spec.model.networking import AmazonVpc, Cilium


def charts(context: AwsAddOnContext) -> list[Chart]:
    """Return the charts of the cluster's pod network, whichever it is."""
    networking = context.spec.networking
    if networking.amazonvpc is not None:
        return [_amazon_vpc(context, networking.amazonvpc)]
    found = networks.charts(context)
    if networking.cilium and networking.cilium.ipam == "eni":
        return [_with_enis(context, networking.cilium, chart) for chart in found]
    return found


def _with_enis(context: AwsAddOnContext, spec: Cilium, chart: Chart) -> Chart:
    values = chart.values | {"routingMode": "native"}
    if not (spec.disable_masquerade or spec.enable_bpf_masquerade):
        # With iptables the agent panics without this, and with eBPF it refuses it. The wildcard
        # covers every name that an ENI gets: eth0, ens5, enX0 or enp39s0.
        values["egressMasqueradeInterfaces"] = "e+"
    # Left alone, the operator would collect the detached ENIs of other clusters too.
    collected = {"io.cilium/cilium-managed": "true", "io.cilium/cluster-name": context.name}
    values["eni"] = {"enabled": True, "eniTags": context.tags, "gcTags": collected}
    controller = Controller(
        "cilium-operator", "cilium-operator", permissions.cilium_operator(context)
    )
    return replace(chart, values=values, controller=controller)


def _amazon_vpc(context: AwsAddOnContext, spec: AmazonVpc) -> Chart:
    env: Values = {"CLUSTER_NAME": context.name, "ADDITIONAL_ENI_TAGS": json.dumps(context.tags)}
    # The agent enforces nothing without a controller that only EKS runs by itself.
    agent: Values = {"enabled": spec.network_policy_agent_image is not None}
    if agent["enabled"]:
        agent["image"] = {"override": spec.network_policy_agent_image}
    values = {
        "image": _public_image("amazon-k8s-cni", spec.image_name),
        "init": {"image": _public_image("amazon-k8s-cni-init", spec.init_image_name)},
        "nodeAgent": agent,
        "env": env | {variable.name: variable.value for variable in spec.env},
    }
    statements = permissions.network_interfaces(context)
    controller = Controller("aws-node", "aws-node", statements, on_every_node=True)
    return VPC_CNI.configured(context, values, controller)


def _public_image(name: str, override: str | None) -> Values:
    """Return values for the public image. The chart's own registry needs credentials."""
    if override:
        return {"override": override}
    return {"overrideRepository": f"public.ecr.aws/eks/{name}"}
