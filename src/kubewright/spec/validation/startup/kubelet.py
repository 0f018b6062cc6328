"""Settings that the kubelet rejects at startup."""

import re
from collections.abc import Iterator

from kubewright.errors import Problem
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.components.kubelet import Kubelet
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.kubelets import kubelet_settings
from kubewright.spec.model.values import describe
from kubewright.spec.validation.startup import eviction, gates
from kubewright.spec.validation.startup.settings import Settings, seconds

_SEGMENT = "[a-z0-9]([-_a-z0-9]*[a-z0-9])?"
_SYSCTL = rf"({_SEGMENT}[./])*([a-z0-9][-_a-z0-9]*)?[a-z0-9*]"
_NAMESPACED_SYSCTL = (
    r"(net|fs\.mqueue)\..*|kernel\.(sem|shm(all|max|mni|_rmid_forced)?|msg(max|mnb|mni)?)\*?"
)


def check(settings: Settings[Kubelet], group: InstanceGroupSpec) -> Iterator[Problem]:
    """Report what the kubelets of this group would reject."""
    yield from _check_shutdown(settings, kubelet_settings(settings.manifest.cluster, group))
    yield from _check_images(settings)
    yield from _check_cpu(settings)
    yield from _check_pods(settings)
    yield from eviction.check(settings)
    in_user_namespace = settings.values.feature_gates.get("KubeletInUserNamespace", "true")
    if (
        has_feature(settings.manifest.cluster.cloud_provider, Feature.LINUX_NAMESPACES)
        and in_user_namespace.lower() != "true"
    ):
        reason = "the local cloud's nodes run in a user namespace"
        yield from gates.keep_on(settings, "KubeletInUserNamespace", reason)


def _check_shutdown(settings: Settings[Kubelet], with_defaults: Kubelet) -> Iterator[Problem]:
    period = with_defaults.shutdown_grace_period or "0s"
    critical = with_defaults.shutdown_grace_period_critical_pods or "0s"
    for key, length in {
        "shutdownGracePeriod": seconds(period),
        "shutdownGracePeriodCriticalPods": seconds(critical),
    }.items():
        if 0 < length < 1:
            yield settings.problem(key, "is less than a second", "Use 0s, or at least 1s.")
        if length:
            yield from gates.require(settings, "GracefulNodeShutdown", key)
    if seconds(critical) > seconds(period):
        yield settings.problem(
            "shutdownGracePeriodCriticalPods",
            f"{critical} is longer than shutdownGracePeriod, {period}, of which it is a part",
            f"Set shutdownGracePeriod to at least {critical}, or lower this.",
        )


def _check_images(settings: Settings[Kubelet]) -> Iterator[Problem]:
    kubelet = settings.values
    high, low = kubelet.image_gc_high_threshold_percent, kubelet.image_gc_low_threshold_percent
    culprit = "imageGCHighThresholdPercent" if low is None else "imageGCLowThresholdPercent"
    if high is None:
        high = (
            100
            if has_feature(settings.manifest.cluster.cloud_provider, Feature.LINUX_NAMESPACES)
            else 85
        )
    if (low := 80 if low is None else low) >= high:
        yield settings.problem(
            culprit,
            f"imageGCLowThresholdPercent, {low}, must be less than "
            f"imageGCHighThresholdPercent, {high}",
            "Set both, with the low one below the high one.",
        )
    if oldest := seconds(kubelet.image_maximum_gc_age or "0"):
        yield from gates.require(settings, "ImageMaximumGCAge", "imageMaximumGCAge")
        # The kubelet takes a minimum of zero for unset.
        if oldest <= (youngest := seconds(kubelet.image_minimum_gc_age or "0") or 120):
            message = f"must be longer than imageMinimumGCAge, which is {youngest:g}s"
            yield settings.problem("imageMaximumGCAge", message, "Raise it, or lower that one.")
    if kubelet.serialize_image_pulls and (kubelet.max_parallel_image_pulls or 1) > 1:
        message = "cannot be more than 1 while serializeImagePulls is true"
        yield settings.problem("maxParallelImagePulls", message, "Remove one of the two.")


def _check_cpu(settings: Settings[Kubelet]) -> Iterator[Problem]:
    kubelet = settings.values
    if (period := seconds(kubelet.cpu_cfs_quota_period or "100ms")) != 0.1:
        yield from gates.require(settings, "CustomCPUCFSQuotaPeriod", "cpuCFSQuotaPeriod")
        if not 0.001 <= period <= 1:
            yield settings.problem("cpuCFSQuotaPeriod", "is out of range", "Use 1ms to 1s.")
    reserved = kubelet.kube_reserved.get("cpu", "") + kubelet.system_reserved.get("cpu", "")
    if kubelet.cpu_manager_policy == "static" and not re.search("[1-9]", reserved):
        yield settings.problem(
            "cpuManagerPolicy",
            "the static policy needs some CPU to be reserved",
            "Set cpu in kubeReserved or systemReserved, like kubeReserved: {cpu: 100m}.",
        )


def _check_pods(settings: Settings[Kubelet]) -> Iterator[Problem]:
    kubelet = settings.values
    if kubelet.memory_swap_behavior:
        yield from gates.require(settings, "NodeSwap", "memorySwapBehavior")
    if pause := kubelet.crash_loop_back_off_max_container_restart_period:
        key = "crashLoopBackOffMaxContainerRestartPeriod"
        yield from gates.require(settings, "KubeletCrashLoopBackOffMax", key)
        if not 1 <= seconds(pause) <= 300:
            yield settings.problem(key, "is out of range", "Use 1s to 5m.")
    for index, sysctl in enumerate(kubelet.allowed_unsafe_sysctls):
        valid = len(sysctl) <= 253 and re.fullmatch(_SYSCTL, sysctl)
        if not valid or not re.fullmatch(_NAMESPACED_SYSCTL, sysctl.replace("/", ".")):
            yield settings.problem(
                ("allowedUnsafeSysctls", index),
                f"{describe(sysctl)} is not a sysctl that the kubelet knows to be namespaced",
                "Use names under net., fs.mqueue., kernel.shm, kernel.msg or kernel.sem. "
                "Only the last character may be *.",
            )
