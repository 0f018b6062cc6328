"""What `overrides` can set on OVHcloud. Its client has no model, so this file has one."""

from __future__ import annotations

from kubewright.clouds.managed.overrides import Overrides, argument_names, reserved, when_set
from kubewright.clouds.managed.shapes import Shape, structure

OIDC = "openIdConnect"
"""It is a request of its own, which the cluster's overrides hold under this key."""
_TEXT, _FLAG, _NUMBER = Shape(str), Shape(bool), Shape(int)
_TEXTS, _SWITCH = Shape(list, item=lambda: _TEXT), structure(enabled=_FLAG)
_AMOUNTS = structure(cpu=_TEXT, memory=_TEXT)
_RESOURCES = structure(limits=_AMOUNTS, requests=_AMOUNTS)
_PERIODS = {"minSyncPeriod": _TEXT, "syncPeriod": _TEXT}
_ALGORITHM = Shape(str, choices=[f"{a}S{bits}" for a in "EPR" for bits in (256, 384, 512)])
_CILIUM = structure(
    clusterMesh=structure(
        enabled=_FLAG,
        apiServer=structure(
            nodePort=_NUMBER, serviceType=Shape(str, choices=("LoadBalancer", "NodePort"))
        ),
    ),
    hubble=structure(
        enabled=_FLAG,
        relay=_SWITCH,
        ui=structure(enabled=_FLAG, backendResources=_RESOURCES, frontendResources=_RESOURCES),
    ),
)
_KUBE_PROXY = structure(
    iptables=structure(**_PERIODS),
    ipvs=structure(
        scheduler=Shape(str, choices=("dh", "lc", "nq", "rr", "sed", "sh")),
        **_PERIODS | dict.fromkeys(("tcpFinTimeout", "tcpTimeout", "udpTimeout"), _TEXT),
    ),
)
_CLUSTER = structure(
    customization=structure(cilium=_CILIUM, kubeProxy=_KUBE_PROXY),
    openIdConnect=structure(
        caContent=_TEXT,
        requiredClaim=_TEXTS,
        signingAlgorithms=Shape(list, item=lambda: _ALGORITHM),
    ),
)
_POOL = structure(
    attachFloatingIps=_SWITCH,
    autoscaling=structure(
        scaleDownUnneededTimeSeconds=_NUMBER,
        scaleDownUnreadyTimeSeconds=_NUMBER,
        scaleDownUtilizationThreshold=Shape(float),
    ),
    template=structure(
        metadata=structure(annotations=Shape(dict, item=lambda: _TEXT), finalizers=_TEXTS),
        spec=structure(unschedulable=_FLAG),
    ),
)
CLUSTER = Overrides(
    "ovh.overrides",
    lambda: _CLUSTER,
    lambda key: True,
    {},
    imported=when_set("""
        customization.cilium customization.kubeProxy openIdConnect.caContent
        openIdConnect.requiredClaim openIdConnect.signingAlgorithms
    """),
    terraform=argument_names("""
        customization.cilium.hubble.enabled=customization_cilium.hubble.enabled
        customization.cilium.hubble.relay.enabled=customization_cilium.hubble.relay.enabled
        customization.cilium.hubble.ui.enabled=customization_cilium.hubble.ui.enabled
        customization.kubeProxy.ipvs.scheduler=customization_kube_proxy.ipvs.scheduler
        openIdConnect.caContent=oidc_ca_content openIdConnect.requiredClaim=oidc_required_claim
        openIdConnect.signingAlgorithms=oidc_signing_algs
    """),
)
POOL = Overrides(
    "overrides",
    lambda: _POOL,
    lambda key: True,
    reserved("template.metadata.annotations.kubewright/cluster-id", "Kubewright sets it"),
    imported={
        "autoscaling.scaleDownUnneededTimeSeconds": 600,
        "autoscaling.scaleDownUnreadyTimeSeconds": 1200,
        "autoscaling.scaleDownUtilizationThreshold": 0.5,
        **when_set("attachFloatingIps template.metadata.annotations template.metadata.finalizers"),
        **when_set("template.spec.unschedulable"),
    },
    terraform=argument_names("""
        attachFloatingIps.enabled template.metadata.annotations template.metadata.finalizers
        template.spec.unschedulable
        autoscaling.scaleDownUnneededTimeSeconds=autoscaling_scale_down_unneeded_time_seconds
        autoscaling.scaleDownUnreadyTimeSeconds=autoscaling_scale_down_unready_time_seconds
        autoscaling.scaleDownUtilizationThreshold=autoscaling_scale_down_utilization_threshold
    """),
)
