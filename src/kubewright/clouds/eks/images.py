"""The AMI types of node groups, and the newest release of each."""

from __future__ import annotations

import re

from kubewright.clouds.aws.api import Aws

STANDARD = {"amd64": "AL2023_x86_64_STANDARD", "arm64": "AL2023_ARM_64_STANDARD"}
_AL2 = {"AL2_x86_64": "", "AL2_x86_64_GPU": "-gpu", "AL2_ARM_64": "-arm64"}


def on_architecture(ami_type: str, architecture: str) -> str:
    """Return the AMI type of the same family for an architecture."""
    other, wanted = ("x86_64", "ARM_64") if architecture == "arm64" else ("ARM_64", "x86_64")
    return ami_type.replace(other, wanted)


def newest_release(aws: Aws, ami_type: str, kubernetes: str) -> str | None:
    """Return the release version that AWS recommends, if it publishes one for this type."""
    architecture = "arm64" if "ARM_64" in ami_type else "x86_64"
    family, *variant = on_architecture(ami_type, "amd64").lower().replace("_x86_64", "").split("_")
    linux = f"/aws/service/eks/optimized-ami/{kubernetes}/amazon-linux"
    if family == "bottlerocket":
        flavor = "-".join([kubernetes, *variant])
        name = f"/aws/service/bottlerocket/aws-k8s-{flavor}/{architecture}/latest/image_version"
    elif family == "al2023":
        name = f"{linux}-2023/{architecture}/{variant[0]}/recommended/release_version"
    elif ami_type in _AL2:
        name = f"{linux}-2{_AL2[ami_type]}/recommended/release_version"
    else:
        return None
    answer = aws.call("ssm", "get_parameter", Name=name, ignore=["ParameterNotFound"])
    return str(answer["Parameter"]["Value"]) if answer else None


def release_order(version: str) -> list[int]:
    """Return a key that sorts the versions of an AMI or an add-on. Bottlerocket's end in a hash."""
    ordered = re.sub(r"-(?!20[0-9]{6}$)[0-9a-f]{8}$", "", version)
    return list(map(int, re.findall("[0-9]+", ordered)))
