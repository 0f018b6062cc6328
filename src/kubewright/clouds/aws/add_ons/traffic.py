"""Configure the load balancer controller, ExternalDNS and cert-manager's access to Route 53."""

from __future__ import annotations

from dataclasses import replace

from kubewright.addons.cert_manager import cert_manager, installs_cert_manager
from kubewright.addons.chart import Chart, Controller, GeneratedSecret
from kubewright.addons.values import flags, given, resources, resources_or
from kubewright.clouds.aws.add_ons import permissions
from kubewright.clouds.aws.add_ons.context import AwsAddOnContext
from kubewright.clouds.aws.add_ons.sources import EXTERNAL_DNS, LOAD_BALANCER_CONTROLLER

# The agent puts the VPC's ID in its place.
_VPC_ID = "$(VPC_ID)"
_WEBHOOK_CERTIFICATE = GeneratedSecret(
    "aws-load-balancer-tls", "webhookTLS", {"caCert": "ca.crt", "cert": "tls.crt", "key": "tls.key"}
)


def load_balancer_controller(context: AwsAddOnContext) -> Chart | None:
    name, spec = LOAD_BALANCER_CONTROLLER.name, context.spec.aws_load_balancer_controller
    if not spec.enabled:
        return None
    values = {
        "serviceAccount": {"name": name},
        "replicaCount": context.replicas,
        "clusterName": context.name,
        "cluster": {"dnsDomain": context.spec.cluster_dns_domain},
        "region": context.region,
        "vpcId": _VPC_ID,
        "defaultTags": context.tags,
        "enableCertManager": installs_cert_manager(context),
        # It would take Services from the cloud controller, and block new ones whenever it is down.
        "enableServiceMutatorWebhook": False,
        "enableShield": spec.enable_shield,
        "enableWaf": spec.enable_waf,
        "enableWafv2": spec.enable_wafv2,
        # On the node's network, the chart's 8080 is too likely to be taken.
        "metricsBindAddr": ":9442",
        "resources": resources_or(spec, "100m", "200Mi"),
    }
    controller = Controller(name, name, permissions.load_balancer_controller(context))
    chart = LOAD_BALANCER_CONTROLLER.configured(context, given(values), controller)
    return chart if installs_cert_manager(context) else replace(chart, secret=_WEBHOOK_CERTIFICATE)


def external_dns(context: AwsAddOnContext) -> Chart | None:
    name, spec = EXTERNAL_DNS.name, context.spec.external_dns
    if not spec.enabled:
        return None
    arguments = {"zone-id-filter": context.zone_id or None, "namespace": spec.watch_namespace}
    values = {
        "serviceAccount": {"name": name},
        "provider": {"name": "aws"},
        "sources": ["service", "ingress"] if spec.watch_ingress else ["service"],
        "policy": "sync",
        # By name, so that a cluster that is made again takes over its records.
        "txtOwnerId": f"kubewright-{context.name}",
        "extraArgs": flags(arguments),
        "priorityClassName": spec.priority_class_name,
        "resources": resources("50m", "50Mi"),
    }
    return EXTERNAL_DNS.configured(
        context, values, Controller(name, name, permissions.external_dns(context))
    )


def cert_manager_with_route53(context: AwsAddOnContext) -> Chart | None:
    """Return cert-manager, with permission to answer DNS-01 challenges in its hosted zones."""
    chart = cert_manager(context)
    if not chart or not context.spec.cert_manager.hosted_zone_ids:
        return chart
    return replace(
        chart, controller=Controller(chart.name, chart.name, permissions.cert_manager(context))
    )
