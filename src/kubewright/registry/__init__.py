"""The clouds that Kubewright supports, and what each one declares about itself.

A cloud's package is imported by name, and only its `descriptor` module is loaded here. So the spec
can be validated for any cloud without that cloud's SDK.
"""

from __future__ import annotations

from functools import cache
from pkgutil import resolve_name

from kubewright.registry.descriptor import CloudDescriptor
from kubewright.registry.features import Feature

CLOUDS = {
    "local": "kubewright.clouds.local",
    "ssh": "kubewright.clouds.ssh",
    "aws": "kubewright.clouds.aws",
    "ovh": "kubewright.clouds.ovh",
    "eks": "kubewright.clouds.eks",
    "gke": "kubewright.clouds.gke",
    "aks": "kubewright.clouds.aks",
}
"""The package of each cloud, by its name in `spec.cloudProvider`."""


@cache
def descriptor_of(cloud: str) -> CloudDescriptor:
    """Return what a registered cloud declares about itself."""
    descriptor: CloudDescriptor = resolve_name(f"{CLOUDS[cloud]}.descriptor:DESCRIPTOR")
    return descriptor


def has_feature(cloud: str | None, feature: Feature) -> bool:
    """Return whether the cloud declares the feature. An unknown cloud has none."""
    return cloud in CLOUDS and feature in descriptor_of(cloud).features


def clouds_with(feature: Feature) -> list[str]:
    """Return the names of the clouds that declare the feature."""
    return [cloud for cloud in CLOUDS if has_feature(cloud, feature)]
