"""Configure the charts of Cilium, Calico and Flannel."""

from __future__ import annotations

import re

from kubewright.addons.chart import AddOnContext, Chart, Values
from kubewright.addons.sources import CALICO, CALICO_CRDS, CILIUM, FLANNEL
from kubewright.addons.values import (
    API_HOST,
    API_PORT,
    bootstrap_tolerations,
    flags,
    given,
    resources,
    tolerations,
)
from kubewright.addons.workloads import private_ca
from kubewright.node.host.egress import image_mirror
from kubewright.spec.model.networking import Calico, Cilium, CiliumIngress, Flannel, Hubble

_HUBBLE_ISSUER = "hubble-ca"


def charts(context: AddOnContext) -> list[Chart]:
    networking = context.spec.networking
    if networking.calico is not None:
        return [CALICO_CRDS.configured(context, {}), _calico(context, networking.calico)]
    if context.spec.pod_network == "cilium":
        return [_cilium(context, networking.cilium or Cilium.empty())]
    if networking.flannel is not None:
        return [_flannel(context, networking.flannel)]
    return []


def network_objects(context: AddOnContext) -> list[Values]:
    """Return what the network needs and its chart lacks."""
    cilium = context.spec.networking.cilium
    if cilium and cilium.hubble.enabled:
        return private_ca(_HUBBLE_ISSUER)
    if context.spec.networking.calico is None:
        return []
    metadata = {
        "name": CALICO.namespace,
        "labels": {"pod-security.kubernetes.io/enforce": "privileged"},
    }
    return [{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}]


def _operator_tolerations(context: AddOnContext) -> list[Values]:
    """Return the tolerations of a CNI's operator. No node is Ready until it has run."""
    return bootstrap_tolerations(context) + tolerations(["node.kubernetes.io/not-ready:NoExecute"])


def _cilium(context: AddOnContext, spec: Cilium) -> Chart:
    alone = not context.spec.kube_proxy.enabled
    operator = {
        "replicas": context.replicas,
        "rollOutPods": True,
        # The chart adds node.cilium.io/agent-not-ready, which only the operator removes.
        "tolerations": _operator_tolerations(context),
        "podAnnotations": spec.operator_pod_annotations,
        "prometheus": {"enabled": spec.enable_prometheus_metrics},
    }
    values: Values = {
        "k8sServiceHost": API_HOST,
        "k8sServicePort": API_PORT,
        "ipam": {"mode": spec.ipam},
        "kubeProxyReplacement": spec.enable_node_port or alone,
        # Load balancers may check kube-proxy's port, so someone must answer there.
        "kubeProxyReplacementHealthzBindAddr": "0.0.0.0:10256" if alone else None,
        "enableIPv4Masquerade": not spec.disable_masquerade,
        "bpf": {"masquerade": spec.enable_bpf_masquerade},
        "socketLB": {"hostNamespaceOnly": spec.bpf_lb_sock_host_ns_only},
        "hostFirewall": {"enabled": spec.enable_host_firewall},
        "encryption": {"enabled": spec.enable_encryption, "type": spec.encryption_type},
        "l7Proxy": spec.enable_l7_proxy,
        "cni": {"exclusive": spec.cni_exclusive},
        "hubble": _hubble(spec.hubble),
        "ingressController": _ingress(spec.ingress),
        "cluster": _mesh_identity(context, spec),
        "prometheus": {
            "enabled": spec.enable_prometheus_metrics,
            "port": spec.agent_prometheus_port,
        },
        "debug": {"enabled": spec.debug},
        "resources": resources(spec.cpu_request, spec.memory_request),
        "podAnnotations": spec.agent_pod_annotations,
        "extraConfig": spec.extra_config,
        "rollOutCiliumPods": True,
        "operator": given(operator),
    }
    if context.spec.is_ipv6:
        # The cloud routes each node's prefix to it, so nothing is wrapped or translated.
        values |= {"ipv4": {"enabled": False}, "ipv6": {"enabled": True}, "routingMode": "native"}
        values |= {"enableIPv4Masquerade": False, "enableIPv6Masquerade": False}
    return CILIUM.configured(context, given(values))


def _hubble(spec: Hubble) -> Values:
    if not spec.enabled:
        return {"enabled": False}
    issuer = {"group": "cert-manager.io", "kind": "Issuer", "name": _HUBBLE_ISSUER}
    values = {
        "enabled": True,
        "metrics": given({"enabled": spec.metrics or None}),
        "relay": {"enabled": True, "priorityClassName": "system-cluster-critical"},
        # The chart's own certificates would be new at every rendering.
        "tls": {"auto": {"method": "certmanager", "certManagerIssuerRef": issuer}},
    }
    return given(values)


def _ingress(spec: CiliumIngress) -> Values:
    if not spec.enabled:
        return {}
    values = {
        "enabled": True,
        "enforceHttps": spec.enforce_https,
        "loadbalancerMode": spec.default_load_balancer_mode,
        "secretsNamespace": {"sync": spec.enable_secrets_sync},
        "ingressLBAnnotationPrefixes": (spec.load_balancer_annotation_prefixes or "").split()
        or None,
        "service": given({"name": spec.shared_load_balancer_service_name}),
    }
    return given(values)


def _mesh_identity(context: AddOnContext, spec: Cilium) -> Values:
    if not (spec.cluster_name or spec.cluster_id):
        return {}
    # Cilium takes no dots, and kOps' manifests give the cluster's DNS name.
    name = re.sub("[^a-z0-9]", "-", (spec.cluster_name or context.name).lower())[:32].strip("-")
    return given({"name": name, "id": spec.cluster_id})


def _flannel(context: AddOnContext, spec: Flannel) -> Chart:
    resync = flags({"iptables-resync": spec.iptables_resync_seconds})
    flannel = {
        "args": ["--ip-masq", "--kube-subnet-mgr", *resync],
        "enableNFTables": context.spec.kube_proxy.proxy_mode == "nftables",
    }
    return FLANNEL.configured(context, {"podCidr": context.spec.pod_cidr, "flannel": flannel})


def _calico(context: AddOnContext, spec: Calico) -> Chart:
    # Always wrapped, even within a subnet, so that EC2's check of source addresses can stay on.
    pool = {
        "cidr": context.spec.pod_cidr,
        "encapsulation": spec.encapsulation_mode.upper(),
        "natOutgoing": "Enabled",
    }
    network = {
        "bgp": "Enabled" if spec.encapsulation_mode == "ipip" else "Disabled",
        "linuxDataplane": _dataplane(context, spec),
        "ipPools": [pool],
        "mtu": spec.mtu,
        "nodeAddressAutodetectionV4": {"kubernetes": "NodeInternalIP"},
    }
    cni: Values = {"type": "Calico"}
    if context.spec.is_ipv6:
        # Each node's podCIDR is a prefix that the cloud routes to it. The agent fills in the pool.
        cni["ipam"] = {"type": "HostLocal"}
        pool |= {"cidr": "$(IPV6_CIDR)", "encapsulation": "None", "natOutgoing": "Disabled"}
        network["nodeAddressAutodetectionV6"] = network.pop("nodeAddressAutodetectionV4")
        network["bgp"] = "Disabled"
    felix = {
        "enabled": True,
        "wireguardEnabled": spec.wireguard_enabled,
        "logSeverityScreen": spec.log_severity_screen,
        "prometheusMetricsEnabled": spec.prometheus_metrics_enabled,
        "prometheusMetricsPort": spec.prometheus_metrics_port,
        "bpfKubeProxyIptablesCleanupEnabled": not context.spec.kube_proxy.enabled,
    }
    values: Values = {
        # No controlPlaneTolerations: they would replace Typha's, which every node waits for.
        "installation": {"cni": cni, "calicoNetwork": given(network)},
        # The chart's default tolerates every taint, the cordon too.
        "tolerations": _operator_tolerations(context),
        "defaultFelixConfiguration": given(felix),
        "apiServer": {"enabled": False},
        "goldmane": {"enabled": False},
        "whisker": {"enabled": False},
        "priorityClassName": "system-cluster-critical",
    }
    if proxy := image_mirror(context.spec).proxy:
        # The operator names the images of the pods that it creates.
        values["installation"]["registry"] = f"{proxy}/"
    if spec.bpf_enabled:
        values["kubernetesServiceEndpoint"] = {"host": API_HOST, "port": API_PORT}
    return CALICO.configured(context, values)


def _dataplane(context: AddOnContext, spec: Calico) -> str:
    if spec.bpf_enabled:
        return "BPF"
    return "Nftables" if context.spec.kube_proxy.proxy_mode == "nftables" else "Iptables"
