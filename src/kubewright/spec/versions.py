"""Resolve and compare versions of Kubernetes."""

import re

from kubewright.errors import InvalidInput, Problem
from kubewright.registry import CLOUDS, descriptor_of, has_feature
from kubewright.registry.features import Feature

_RELEASE = re.compile(r"1\.[1-9][0-9]\.(0|[1-9][0-9]?)(-(alpha|beta|rc)\.[0-9]+)?")


def minor(version: str) -> int:
    return int(version.split(".")[1])


def release_numbers(version: str) -> tuple[int, ...]:
    """Return the key by which releases such as 3.5.1 and v1.21.1 are ordered."""
    return tuple(map(int, version.removeprefix("v").split(".")))


def minor_text(version: str) -> str:
    return f"1.{minor(version)}"


def resolve_kubernetes_version(cloud: str, desired: str | None, pinned: str | None = None) -> str:
    """Return the exact version to run.

    `pinned` is what the cluster runs now. It stays for as long as it satisfies `desired`, so that a
    newer Kubewright upgrades nothing by itself.
    """
    if has_feature(cloud, Feature.MANAGED):
        return _on_managed_cloud(desired, pinned)
    if cloud not in CLOUDS:
        fix = f"Use one of: {', '.join(CLOUDS)}."
        raise _invalid("cloudProvider", f"the cloud {cloud!r} is not supported", fix)
    offered = descriptor_of(cloud).kubernetes_versions
    if desired is None:
        return pinned or offered[-1]
    number = desired.removeprefix("v")
    for version in (pinned, *reversed(offered)):
        if version and number in (version, f"1.{minor(version)}"):
            return version
    fix = f"Use one of {', '.join(offered)}, with or without the last number."
    # Such hosts download Kubernetes from upstream, which has every release of these minors.
    if has_feature(cloud, Feature.SYSTEMD_HOSTS):
        if _RELEASE.fullmatch(number) and minor(number) in map(minor, offered):
            return number
        fix = (
            f"Use a release of 1.{minor(offered[0])} to 1.{minor(offered[-1])}, like {offered[-1]}."
        )
    if re.fullmatch(r"1\.[1-9]", number):
        fix = f'If you meant {number}0, quote it: "{number}0". A number loses its last zero. {fix}'
    raise _invalid("kubernetesVersion", f"Kubernetes {desired!r} is not supported on {cloud}", fix)


def _on_managed_cloud(desired: str | None, pinned: str | None) -> str:
    """Return the best guess at what runs. It is empty until the cloud has chosen."""
    if desired is None:
        return pinned or ""
    if not re.fullmatch(r"v?1\.[1-9][0-9](\.[0-9]+)?", desired):
        fix = 'Write it like "1.34", in quotes: a number loses its last zero.'
        raise _invalid("kubernetesVersion", f"{desired!r} is not a version of Kubernetes", fix)
    return pinned if pinned and minor(pinned) >= minor(desired) else minor_text(desired)


def _invalid(field: str, message: str, fix: str) -> InvalidInput:
    return InvalidInput([Problem(message, fix, kind="Cluster", path=("spec", field))])


def newest_kubernetes_version() -> str:
    """Return the newest release that any cloud lists."""
    return max(
        (v for cloud in CLOUDS for v in descriptor_of(cloud).kubernetes_versions),
        key=release_numbers,
    )
