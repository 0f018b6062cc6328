"""Refuse the AMIs on which a node is known not to start, by the names that their vendors use."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping

from kubewright.clouds.aws.model.context import ModelContext
from kubewright.errors import Problem
from kubewright.node.config.machine import ETC, MachineConfig
from kubewright.spec.model.roles import Role
from kubewright.spec.versions import minor

_UBUNTU = r"ubuntu[-\w]*/images[-\w]*/[-\w]+/ubuntu-"
_REASONS = {
    r"Windows_Server": "is not Linux",
    r"Flatcar-|CoreOS-|fedora-coreos-|rhcos-|bottlerocket-|talos-": "does not run cloud-init",
    r"alpine-|suse-sles-|openSUSE-": "has neither apt nor dnf",
    r"amzn2?-ami-|amazon-eks-(arm64-|gpu-)?node-1\.|RHEL-7|CentOS[- ](Linux )?7": (
        "has neither apt nor dnf"
    ),
    rf"{_UBUNTU}(trusty|xenial)-|debian-(jessie|stretch|10)-|k8s-1\.\d+-debian-": (
        "is past its end of life, and too old for the node's binaries"
    ),
}
_CGROUP_V1 = rf"{_UBUNTU}(bionic|focal)-|RHEL-8|Rocky-8|AlmaLinux OS 8"
_FIRST_TO_REFUSE_CGROUP_V1 = 35
_FIX = (
    "Remove image to get Ubuntu 24.04, or name Ubuntu 22.04 or later, Debian 12 or later, "
    "or Amazon Linux 2023."
)


def problems(context: ModelContext, configs: Mapping[str, MachineConfig]) -> Iterator[Problem]:
    for name, group in context.manifest.groups.items():
        image = context.aws_status.ami_names[context.image(group)].partition("/")[2]
        # A bastion runs no agent.
        if group.role is not Role.BASTION and (reason := _reason(image, configs[name])):
            message = f"the AMI {image} {reason}, so a node cannot start on it"
            yield context.manifest.problem(message, _FIX, path=("spec", "image"), group=name)


def _reason(image: str, config: MachineConfig) -> str | None:
    if re.match(_CGROUP_V1, image) and _refuses_cgroup_v1(config):
        return f"boots with cgroup v1, which Kubernetes {config.versions['kubernetes']} refuses"
    return reason_by_name(image)


def reason_by_name(image: str) -> str | None:
    """Return why no version of Kubernetes starts on the AMI of this name, if that is known."""
    return next((why for names, why in _REASONS.items() if re.match(names, image)), None)


def _refuses_cgroup_v1(config: MachineConfig) -> bool:
    by_default = minor(config.versions["kubernetes"]) >= _FIRST_TO_REFUSE_CGROUP_V1
    (kubelet,) = (each for each in config.files if each.path == f"{ETC}/kubelet.json")
    # A file asset in its place is the user's own business.
    return not kubelet.is_base64 and json.loads(kubelet.content).get("failCgroupV1", by_default)
