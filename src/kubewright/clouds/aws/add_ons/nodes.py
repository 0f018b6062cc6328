"""Configure the cloud controller manager, the two autoscalers and the termination handler."""

from __future__ import annotations

import re

from kubewright.addons.chart import Chart, Controller, Values
from kubewright.addons.values import (
    API_HOST,
    API_PORT,
    CONTROL_PLANE,
    bootstrap_tolerations,
    flags,
    given,
    image,
    resources,
    spread,
)
from kubewright.addons.workloads import in_system
from kubewright.clouds.aws.add_ons import permissions
from kubewright.clouds.aws.add_ons.context import AwsAddOnContext
from kubewright.clouds.aws.add_ons.sources import (
    AUTOSCALER,
    CLOUD_CONTROLLER,
    KARPENTER,
    TERMINATION_HANDLER,
)
from kubewright.spec.model.add_ons import ClusterAutoscaler
from kubewright.spec.model.aws.scaling import parse_gates


def cloud_controller(context: AwsAddOnContext) -> Chart:
    name, spec = CLOUD_CONTROLLER.name, context.spec.cloud_controller_manager
    routes = context.spec.pod_network == "kubenet"
    arguments = {
        "cloud-provider": spec.cloud_provider,
        "cluster-name": context.name,
        "configure-cloud-routes": routes,
        "allocate-node-cidrs": routes,
        "cluster-cidr": context.spec.pod_cidr if routes else None,
        "concurrent-node-syncs": spec.concurrent_node_syncs,
        "node-status-update-frequency": spec.node_status_update_frequency,
        # Its default is among the ports that are kept for the node's own processes.
        "secure-port": 10268,
        "v": spec.log_level,
        "cloud-config": "/etc/cloud-config/cloud.conf" if context.spec.is_ipv6 else None,
    }
    values: Values = {
        "image": image(spec.image) or {"tag": context.versions[f"image.{name}"]},
        "args": flags(arguments),
        "serviceAccountName": name,
        # The pod network waits for it, so it can use neither that nor the API's Service.
        "hostNetworking": True,
        "env": [
            {"name": "KUBERNETES_SERVICE_HOST", "value": API_HOST},
            {"name": "KUBERNETES_SERVICE_PORT", "value": API_PORT},
        ],
        "tolerations": [{"operator": "Exists"}],
        "resources": resources(spec.cpu_request),
    }
    if context.spec.is_ipv6:
        values["extraVolumes"] = [{"name": "config", "configMap": {"name": name}}]
        values["extraVolumeMounts"] = [{"name": "config", "mountPath": "/etc/cloud-config"}]
    return CLOUD_CONTROLLER.configured(
        context, values, Controller(name, name, permissions.cloud_controller(context))
    )


def cloud_controller_config(context: AwsAddOnContext) -> list[Values]:
    """Return the file without which it knows no IPv6 address, and so initializes no such node."""
    text = "[Global]\nNodeIPFamilies = ipv6\nNodeIPFamilies = ipv4\n"
    config = in_system("v1", "ConfigMap", CLOUD_CONTROLLER.name, data={"cloud.conf": text})
    return [config] if context.spec.is_ipv6 else []


def karpenter(context: AwsAddOnContext) -> Chart | None:
    name, spec = KARPENTER.name, context.spec.karpenter
    if not spec.enabled:
        return None
    gates = {"StaticCapacity": True} if context.has_static_node_pools else {}
    gates |= parse_gates(spec.feature_gates)
    settings = {
        "clusterName": context.name,
        # Only the user data of EKS' own AMIs has it. Without one, Karpenter would ask EKS.
        "clusterEndpoint": "https://kubernetes.default.svc",
        "interruptionQueue": context.karpenter_queue_arn.rpartition(":")[2],
        "featureGates": {gate[0].lower() + gate[1:]: is_on for gate, is_on in gates.items()},
    }
    controller = {
        # The chart would keep its own digest beside another tag.
        "image": image(spec.image) | {"digest": ""} if spec.image else None,
        "resources": resources(spec.cpu_request, spec.memory_request, None, spec.memory_limit),
        # On the node's network, the chart's 8080 and 8081 are too likely to be taken.
        "metrics": {"port": 9480},
        "healthProbe": {"port": 9481},
    }
    values = {
        "serviceAccount": {"name": name},
        "replicas": context.replicas,
        "logLevel": spec.log_level,
        "settings": given(settings),
        "controller": given(controller),
        # It must run while the cluster has no worker.
        "nodeSelector": {CONTROL_PLANE: ""},
        "tolerations": bootstrap_tolerations(context),
    }
    return KARPENTER.configured(
        context, values, Controller(name, name, permissions.karpenter(context))
    )


def autoscaler_arguments(spec: ClusterAutoscaler) -> dict[str, object]:
    return {
        "expander": spec.expander,
        "aws-use-static-instance-list": spec.aws_use_static_instance_list,
        "balance-similar-node-groups": spec.balance_similar_node_groups,
        "cordon-node-before-terminating": spec.cordon_node_before_terminating,
        "emit-per-nodegroup-metrics": spec.emit_per_nodegroup_metrics,
        "ignore-daemonsets-utilization": spec.ignore_daemon_sets_utilization,
        "max-node-provision-time": spec.max_node_provision_time,
        "new-pod-scale-up-delay": spec.new_pod_scale_up_delay,
        "scale-down-delay-after-add": spec.scale_down_delay_after_add,
        "scale-down-unneeded-time": spec.scale_down_unneeded_time,
        "scale-down-unready-time": spec.scale_down_unready_time,
        "scale-down-utilization-threshold": spec.scale_down_utilization_threshold,
        "skip-nodes-with-custom-controller-pods": spec.skip_nodes_with_custom_controller_pods,
        "skip-nodes-with-local-storage": spec.skip_nodes_with_local_storage,
        "skip-nodes-with-system-pods": spec.skip_nodes_with_system_pods,
    }


def autoscaler(context: AwsAddOnContext) -> Chart | None:
    name, spec = AUTOSCALER.name, context.spec.cluster_autoscaler
    if not spec.enabled:
        return None
    arguments = autoscaler_arguments(spec)
    values: Values = {
        "fullnameOverride": name,
        "rbac": {"serviceAccount": {"name": name}},
        "image": image(spec.image) or {"tag": context.versions[f"image.{name}"]},
        "autoDiscovery": {"clusterName": context.name},
        "replicaCount": context.replicas,
        "customArgs": flags(arguments),
        "resources": resources(spec.cpu_request, spec.memory_request),
        "podAnnotations": spec.pod_annotations,
    }
    if "priority" in spec.expander:
        # The chart looks here for whether to create the ConfigMap, and the permission to read it.
        values["extraArgs"] = {"expander": arguments.pop("expander")}
        values["customArgs"] = flags(arguments)
        values["expanderPriorities"] = _priorities(context)
    return AUTOSCALER.configured(
        context, given(values), Controller(name, name, permissions.autoscaler(context.name))
    )


def _priorities(context: AwsAddOnContext) -> dict[str, list[str]]:
    """Return, by priority, regular expressions for the names of autoscaling groups."""
    spec, found = context.spec.cluster_autoscaler, dict[str, list[str]]()
    if not spec.create_priority_expander_config:
        return {}
    for group, priority in sorted(context.group_priorities.items()):
        found.setdefault(str(priority), []).append(f"^{re.escape(group)}$")
    return spec.custom_priority_expander_config or found


def termination_handler(context: AwsAddOnContext) -> Chart | None:
    name, spec = TERMINATION_HANDLER.name, context.spec.node_termination_handler
    if not spec.enabled:
        return None
    values: Values = {
        "fullnameOverride": name,
        "serviceAccount": {"name": name},
        "enableSqsTerminationDraining": spec.uses_queue,
        "excludeFromLoadBalancers": spec.exclude_from_load_balancers,
        "taintNode": spec.taint_node,
        "emitKubernetesEvents": True,
        "podTerminationGracePeriod": spec.pod_termination_grace_period,
        "enablePrometheusServer": spec.prometheus_enable,
        "resources": resources(spec.cpu_request, spec.memory_request, None, spec.memory_limit),
    }
    if not spec.uses_queue:
        values |= {
            "enableSpotInterruptionDraining": spec.enable_spot_interruption_draining,
            "enableScheduledEventDraining": spec.enable_scheduled_event_draining,
            "enableRebalanceMonitoring": spec.enable_rebalance_monitoring,
            "enableRebalanceDraining": spec.enable_rebalance_draining,
        }
        return TERMINATION_HANDLER.configured(context, given(values))
    values |= {
        "queueURL": context.queue_url,
        # One is left to handle the queue while the other's node is the one that is terminated.
        "replicas": context.replicas,
        "topologySpreadConstraints": spread(name),
        "podDisruptionBudget": {"maxUnavailable": 1},
        # On the node's network, the chart's 8080 is too likely to be taken.
        "probes": {"httpGet": {"port": 9089}},
        "managedTag": spec.managed_asg_tag,
        # The chart passes this older name too, so the two must agree.
        "managedAsgTag": spec.managed_asg_tag,
        # Nodes are named after their instances' ids, not their host names.
        "useProviderId": True,
        "deleteSqsMsgIfNodeNotFound": spec.delete_sqs_msg_if_node_not_found,
    }
    controller = Controller(name, name, permissions.termination_handler(context))
    return TERMINATION_HANDLER.configured(context, given(values), controller)
