"""The fields that the manifest of an imported EKS cluster needs beside its settings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from kubewright.clouds.aws.api import Aws, Raw
from kubewright.clouds.eks import convert, defaults
from kubewright.clouds.eks.infrastructure import PUBLIC_ADDRESSES
from kubewright.clouds.managed.model import NETWORK_POLICY, LiveCluster, Settings
from kubewright.clouds.managed.settings import at, truthy
from kubewright.spec.model.managed.eks import parse_configuration


def infrastructure_fields(aws: Aws, live: LiveCluster, groups: Sequence[Raw]) -> Settings:
    """Return the cluster's network, its nodes' role and its tags."""
    network = live.raw["resourcesVpcConfig"]
    ids = sorted({*network["subnetIds"], *(one for raw in groups for one in raw["subnets"])})
    subnets = [
        {
            "name": raw["SubnetId"],
            "id": raw["SubnetId"],
            "zone": raw["AvailabilityZone"],
            "type": "Public" if raw.get(PUBLIC_ADDRESSES) else "Private",
        }
        for raw in aws.pages("ec2", "describe_subnets", "Subnets", SubnetIds=ids)
    ]
    found = {"networkID": network["vpcId"], "subnets": sorted(subnets, key=lambda s: s["id"])}
    found["eks.nodeRoleARN"] = usual_role(groups)
    if live.settings["cloudLabels"]:
        found["cloudLabels"] = importable_tags(live.raw, live.raw, groups)
    return found


def add_on_fields(add_ons: list[Raw], *, has_oidc_provider: bool) -> Settings:
    """Return the add-ons, and the fields that follow from them."""
    texts = (a.get("configuration", "{}") for a in add_ons if a["name"] == defaults.VPC_CNI)
    enforces = at(parse_configuration(next(texts, "{}")), defaults.ENFORCES_POLICY)
    uses_irsa = has_oidc_provider or any("roleARN" in each for each in add_ons)
    return truthy({convert.ADD_ONS: add_ons, "workloadIdentity": uses_irsa}) | {
        NETWORK_POLICY: enforces in ("true", True),
        # An EBS driver that it has is among the add-ons, with the role that it has.
        defaults.EBS_ENABLED: False,
    }


def usual_role(groups: Sequence[Raw]) -> str | None:
    return next((role for role, _ in Counter(g["nodeRole"] for g in groups).most_common()), None)


def importable_tags(raw: Raw, cluster: Raw, groups: Sequence[Raw]) -> dict[str, str]:
    """Return the tags to import.

    Pools inherit the cluster's, so one that some pool lacks is left out.
    """
    uneven = {
        key for key in convert.labels(cluster) if any(key not in convert.labels(g) for g in groups)
    }
    return {key: value for key, value in convert.labels(raw).items() if key not in uneven}
