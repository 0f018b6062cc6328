"""Eviction thresholds that the kubelet cannot parse."""

import re
from collections.abc import Callable, Iterator

from kubewright.errors import Problem
from kubewright.spec.durations import DURATION
from kubewright.spec.model.components.kubelet import Kubelet
from kubewright.spec.model.values import choose, describe
from kubewright.spec.validation.startup.settings import Settings

_SIGNALS = (
    "memory.available",
    "allocatableMemory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "containerfs.available",
    "containerfs.inodesFree",
    "pid.available",
)
_NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+)"
_QUANTITY = rf"{_NUMBER}([KMGTPE]i|[numkMGTPE]|[eE][0-9]+)?"
_PERCENTAGE = rf"{_NUMBER}%"


def check(settings: Settings[Kubelet]) -> Iterator[Problem]:
    """Report unknown signals, bad values, and soft thresholds without a grace period."""
    kubelet = settings.values
    soft, grace = _pairs(kubelet.eviction_soft), _pairs(kubelet.eviction_soft_grace_period)
    threshold = "Write a quantity above 0, like 100Mi, or a percentage up to 100%."
    yield from _check(settings, "evictionHard", _is_threshold, threshold)
    yield from _check(settings, "evictionSoft", _is_threshold, threshold)
    yield from _check(settings, "evictionSoftGracePeriod", _is_duration, "Write it like 1m30s.")
    reclaim = "Write a quantity, like 100Mi, or a percentage above 0%."
    yield from _check(settings, "evictionMinimumReclaim", _is_reclaim, reclaim)
    for signal, value in soft.items():
        # These two values turn a threshold off.
        if signal in _SIGNALS and signal not in grace and value not in ("0%", "100%"):
            fix = f"Add {signal}=1m, or another time, to evictionSoftGracePeriod."
            yield settings.problem("evictionSoft", f"{signal} has no grace period", fix)


def _check(
    settings: Settings[Kubelet], key: str, is_valid: Callable[[str], bool], fix: str
) -> Iterator[Problem]:
    for signal, value in _pairs(settings.values.dump().get(key)).items():
        if signal not in _SIGNALS:
            message = f"{describe(signal)} is not an eviction signal"
            yield settings.problem(key, message, choose(signal, _SIGNALS))
        elif not is_valid(value):
            yield settings.problem(key, f"{signal} cannot be {describe(value)}", fix)


def _pairs(text: str | None) -> dict[str, str]:
    return dict(re.findall(r"([\w.]+)[<=]([^,]+)", text or ""))


def _is_threshold(value: str) -> bool:
    if percentage := re.fullmatch(_PERCENTAGE, value):
        return float(percentage[1]) <= 100
    quantity = re.fullmatch(_QUANTITY, value)
    return quantity is not None and float(quantity[1]) > 0


def _is_duration(value: str) -> bool:
    return bool(re.fullmatch(DURATION, value))


def _is_reclaim(value: str) -> bool:
    if percentage := re.fullmatch(_PERCENTAGE, value):
        return float(percentage[1]) > 0
    return bool(re.fullmatch(_QUANTITY, value))
