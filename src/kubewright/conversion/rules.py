"""What replaces each field or value of kOps that is refused."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from kubewright.conversion.working_copy import WorkingCopy
from kubewright.errors import FieldPath, Problem
from kubewright.registry import descriptor_of
from kubewright.spec.model.section import CONVERT
from kubewright.spec.versions import minor, minor_text

_Outcome = tuple[str, str] | None
"""What was done and what follows from it, or None if the rule does not apply."""


@dataclass(frozen=True)
class Fault:
    copy: WorkingCopy
    path: FieldPath
    problem: Problem

    @property
    def value(self) -> object:
        return self.copy.get(self.path)

    @property
    def advice(self) -> str:
        return self.problem.fix.removesuffix(CONVERT).strip()

    def in_spec(self, field: str) -> FieldPath:
        return (self.path[0], "spec", *field.split("."))


def repair(fault: Fault) -> _Outcome:
    field = ".".join(step for step in fault.path[2:] if isinstance(step, str))
    rules = (rule for pattern, rule in _RULES.items() if re.fullmatch(pattern, field))
    return next(filter(None, (rule(fault) for rule in rules)), None) or _remove(fault)


def _remove(fault: Fault) -> _Outcome:
    if fault.problem.message == "is not a known field":
        consequence = "None: kOps ignored it too."
        if fault.advice.startswith(("Did you mean", "It belongs")):
            consequence += f" {fault.advice}"
    elif CONVERT in fault.problem.fix and fault.value is not None:
        consequence = "The cluster runs without this setting."
        if not fault.advice.startswith("Remove it"):
            consequence += f" {fault.advice}"
    else:
        return None
    fault.copy.yaml.remove(fault.path)
    return "removed", consequence


def _set(value: str, consequence: str, fault: Fault) -> _Outcome:
    if CONVERT not in fault.problem.fix:
        return None
    fault.copy.yaml.set(fault.path, value)
    return f"set to {value}", consequence


def _remove_around(depth: int, consequence: str, fault: Fault) -> _Outcome:
    """Remove the list's item or the document that the field is in."""
    if CONVERT not in fault.problem.fix:
        return None
    value = fault.value
    fault.copy.yaml.remove(fault.path[:-depth])
    return f"removed all of {value}", consequence


def _move(target: str, fault: Fault) -> _Outcome:
    """Give the value to another field: one of the spec, or with a leading dot a sibling."""
    to = (*fault.path[:-1], target[1:]) if target[0] == "." else fault.in_spec(target)
    value, present = fault.value, fault.copy.get(to)
    if isinstance(value, dict) and isinstance(present, dict):
        value |= present
    elif isinstance(value, list) and isinstance(present, list):
        value = present + [each for each in value if each not in present]
    elif present is not None:
        return None
    fault.copy.yaml.set(to, value)
    fault.copy.yaml.remove(fault.path)
    return f"moved to {target.lstrip('.')}", "The value applies from there."


def _move_to_group(fault: Fault) -> _Outcome:
    is_group = fault.problem.kind == "InstanceGroup"
    return _move(str(fault.path[-1]), fault) if is_group else None


def _kubernetes_version(fault: Fault) -> _Outcome:
    cloud = fault.copy.get(fault.in_spec("cloudProvider"))
    written = re.search(r"1\.[0-9]+", str(fault.value))
    if not written or "is not supported on" not in fault.problem.message:
        return None
    offered = descriptor_of(cloud).kubernetes_versions
    nearest = min(reversed(offered), key=lambda each: abs(minor(each) - minor(written[0])))
    fault.copy.yaml.set(fault.path, nearest)
    return f"set to {nearest}", (
        f"Your workloads must use only APIs that Kubernetes {minor_text(nearest)} serves."
    )


def _network(name: str, fault: Fault) -> _Outcome:
    if CONVERT not in fault.problem.fix:
        return None
    fault.copy.yaml.set(fault.in_spec("networking"), {name: {}})
    if name == "cni":
        return "replaced with cni", "Install your own network as one of `services`."
    return f"replaced with {name}", f"Pods get {name}'s network, with its default settings."


def _docker(fault: Fault) -> _Outcome:
    mirrors = fault.copy.get((*fault.path, "registryMirrors"))
    target = (*fault.in_spec("containerd.registryMirrors"), "docker.io")
    if not mirrors or fault.copy.get(target):
        return None
    fault.copy.yaml.set(target, mirrors)
    fault.copy.yaml.remove(fault.path)
    return "removed", "Its mirrors are now under containerd. Its other settings no longer apply."


def _no_external_dns(fault: Fault) -> _Outcome:
    if fault.value is not True:
        return None
    fault.copy.yaml.set((*fault.path[:-1], "provider"), "none")
    fault.copy.yaml.remove(fault.path)
    return "replaced with provider: none", "None."


def _kube_proxy(fault: Fault) -> _Outcome:
    if fault.value is not False:
        return None
    fault.copy.yaml.remove(fault.path)
    return "removed", "kube-proxy runs on every node."


_KUBELET = "(kubelet|masterKubelet)"
_RULES: dict[str, Callable[[Fault], _Outcome]] = {
    "kubernetesVersion": _kubernetes_version,
    "networking(.(classic|kopeio|kuberouter|lyftvpc|romana|weave))?": partial(_network, "cilium"),
    "networking.canal": partial(_network, "calico"),
    "networking.external": partial(_network, "cni"),
    "networking.gce": partial(_network, "amazonvpc"),
    "networking.flannel.backend": partial(_set, "vxlan", "Pods' traffic goes through VXLAN."),
    "kubeProxy.enabled": _kube_proxy,
    "docker": _docker,
    "containerRuntime": partial(_set, "containerd", "No pod can use Docker's socket."),
    "api.loadBalancer.class": partial(_set, "Network", "The API gets a Network Load Balancer."),
    "subnets.type": partial(_set, "Private", "The subnet has only IPv4, behind a NAT gateway."),
    "kubeDNS.provider": partial(_set, "CoreDNS", "kube-dns' own ConfigMap is no longer read."),
    "etcdClusters.name": partial(_remove_around, 1, "Its data is kept in the main cluster."),
    "etcdClusters.manager.env.name": partial(_remove_around, 1, "etcd runs without it."),
    "externalDns.disable": _no_external_dns,
    "kubelet.(nodeLabels|taints)": _move_to_group,
    f"{_KUBELET}.clusterDomain|kubeDNS.domain": partial(_move, "clusterDNSDomain"),
    f"{_KUBELET}.eventRecordQPS": partial(_move, ".eventQPS"),
    f"{_KUBELET}.experimentalAllowedUnsafeSysctls": partial(_move, ".allowedUnsafeSysctls"),
    "(kubeControllerManager|kubeProxy|cloudControllerManager).clusterCIDR": partial(
        _move, "podCIDR"
    ),
    "kubeAPIServer.serviceClusterIPRange": partial(_move, "serviceClusterIPRange"),
    "kubeAPIServer.admissionControl": partial(_move, ".enableAdmissionPlugins"),
    "kubeControllerManager.experimentalClusterSigningDuration": partial(
        _move, ".ClusterSigningDuration"
    ),
    "kubeControllerManager.horizontalPodAutoscalerDownscaleDelay": partial(
        _move, ".horizontalPodAutoscalerDownscaleStabilization"
    ),
    "kubeScheduler.qps": partial(_move, ".kubeAPIQPS"),
    "kubeScheduler.burst": partial(_move, ".kubeAPIBurst"),
    "kubeScheduler.maxPersistentVolumes": partial(
        _move, "cloudConfig.awsEBSCSIDriver.volumeAttachLimit"
    ),
}
