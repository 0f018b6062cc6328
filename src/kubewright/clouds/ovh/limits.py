"""Find what OVHcloud would refuse, as far as the manifest shows it."""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.clouds.managed.faults import Fault, as_problems
from kubewright.clouds.ovh.overrides import OIDC
from kubewright.errors import Problem
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.managed.ovh import Ovh

_MOST_NODES, _MOST_APART = 100, 5


def problems(manifest: Manifest) -> list[Problem]:
    return as_problems(manifest, _of_network(manifest.cluster.ovh), _of_group)


def _of_network(own: Ovh) -> Iterator[Fault]:
    for key in ("loadBalancersSubnetID", "nodesSubnetID", "routing"):
        if key in own.dump() and not own.private_network_id:
            yield ("ovh", key), "needs privateNetworkID", "Add that."
    if isinstance(own.overrides, dict) and OIDC in own.overrides and not own.oidc:
        yield ("ovh", "overrides", OIDC), "needs ovh.oidc", "Add that."


def _of_group(group: InstanceGroupSpec) -> Iterator[Fault]:
    most = _MOST_APART if group.anti_affinity else _MOST_NODES
    if group.maximum > most:
        message = f"is more than {most}" + (", with antiAffinity" if group.anti_affinity else "")
        yield ("maxSize",), message, "Split the group."
    if len(group.zones) > 1:
        yield ("zones",), "must be one zone on OVHcloud", "Make a group for each zone."
