"""Add what `create cluster` writes on AWS to a first manifest, as kOps would write it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubewright.clock import Clock
from kubewright.clouds.loading import cloud_class
from kubewright.errors import KubewrightError
from kubewright.spec.model.aws.values import region_of
from kubewright.spec.model.cluster import IPV6_CLUSTER

_Data = dict[str, Any]
_ANYWHERE = ("0.0.0.0/0", "::/0")


@dataclass(frozen=True)
class Hardware:
    size: str | None = None
    image: str | None = None
    volume_size: int | None = None
    tenancy: str | None = None
    security_groups: Sequence[str] = ()


@dataclass(frozen=True)
class AwsChoices:
    control_plane: Hardware = Hardware()
    node: Hardware = Hardware()
    bastion: Hardware | None = None
    image: str | None = None
    networking: str | None = None
    private: bool = False
    dns: str | None = None
    dns_zone: str | None = None
    network_id: str | None = None
    subnets: Sequence[str] = ()
    utility_subnets: Sequence[str] = ()
    admin_access: Sequence[str] = ()
    ssh_access: Sequence[str] = ()
    api_load_balancer_type: str | None = None
    api_public_name: str | None = None
    api_ssl_certificate: str | None = None
    associate_public_ip: bool | None = None
    discovery_store: str | None = None
    encrypt_etcd_storage: bool | None = None
    etcd_storage_type: str | None = None
    ipv6: bool = False
    karpenter: bool = False
    api_server_count: int = 0
    plain: Mapping[str, object] = field(default_factory=dict)
    """Fields of the Cluster that a flag gives as they are."""


def subnets(aws: AwsChoices, zones: Sequence[str], additional_cidrs: Sequence[str]) -> list[_Data]:
    found = [{"name": z, "zone": z, "type": "Private" if aws.private else "Public"} for z in zones]
    for number, cidr in enumerate(additional_cidrs if zones else (), 1):
        first = found[(number - 1) % len(zones)]
        found.append(first | {"name": f"{first['zone']}-{number}", "cidr": cidr})
    if aws.private:
        found += [
            {"name": f"{kind.lower()}-{each['name']}", "zone": each["zone"], "type": kind}
            for kind in (("DualStack", "Utility") if aws.ipv6 else ("Utility",))
            for each in found
        ]
    elif aws.utility_subnets:
        raise KubewrightError("--utility-subnets is for --topology private.", fix="Add that.")
    for number, subnet in enumerate(found if aws.ipv6 else ()):
        subnet["ipv6CIDR"] = f"/64#{number:x}"
    return found


def cluster_fields(aws: AwsChoices, name: str, listed: list[_Data], groups: Sequence[str]) -> _Data:
    """Return the Cluster's fields. `groups` are those of the control plane."""
    dns = (aws.dns or ("public" if aws.dns_zone else "none")).title()
    public_name = aws.api_public_name or (None if dns == "None" else f"api.{name}")
    wants_balancer = (
        aws.private or aws.ipv6 or aws.api_load_balancer_type or aws.api_ssl_certificate
    )
    by_record = dns != "None" and not wants_balancer
    balancer = {"class": "Network", "type": (aws.api_load_balancer_type or "public").title()}
    if aws.api_ssl_certificate:
        balancer["sslCertificate"] = aws.api_ssl_certificate
    topology: _Data = {"dns": {"type": dns}}
    if aws.bastion and dns != "None":
        topology["bastion"] = {"bastionPublicName": f"bastion.{name}"}
    spec: _Data = {
        "api": {"dns": {}} if by_record else {"loadBalancer": balancer},
        "authorization": {"rbac": {}},
        "dnsZone": aws.dns_zone,
        "etcdClusters": [_etcd(aws, etcd, groups) for etcd in ("main", "events")],
        "iam": {"allowContainerRegistry": True, "legacy": False},
        "kubelet": {"anonymousAuth": False},
        "kubernetesApiAccess": list(aws.admin_access or _ANYWHERE),
        "masterPublicName": public_name,
        "networkID": _use_existing_subnets(aws, listed),
        **network_fields(aws.networking or "cilium"),
        "sshAccess": list(aws.ssh_access or aws.admin_access or (_ANYWHERE if aws.bastion else ())),
        "subnets": listed,
        "topology": topology,
        **aws.plain,
    }
    if aws.ipv6:
        spec["nonMasqueradeCIDR"] = IPV6_CLUSTER
    if aws.karpenter:
        spec["karpenter"] = {"enabled": True}
    if aws.discovery_store:
        store = f"{aws.discovery_store.rstrip('/')}/{name}"
        spec["serviceAccountIssuerDiscovery"] = {
            "discoveryStore": store,
            "enableAWSOIDCProvider": True,
        }
        spec["iam"]["useServiceAccountExternalPermissions"] = True
    return spec


def network_fields(name: str) -> _Data:
    if name != "cilium-eni":
        return {"networking": {name: {}}}
    cilium = {"enableNodePort": True, "ipam": "eni"}
    return {"networking": {"cilium": cilium}, "kubeProxy": {"enabled": False}}


def group_fields(aws: AwsChoices, name: str, hardware: Hardware, default_size: str) -> _Data:
    return {
        "machineType": hardware.size or default_size,
        "image": hardware.image or aws.image,
        "rootVolumeSize": hardware.volume_size,
        "tenancy": hardware.tenancy,
        "additionalSecurityGroups": list(hardware.security_groups) or None,
        "associatePublicIp": aws.associate_public_ip,
        "nodeLabels": {"kops.k8s.io/instancegroup": name},
    }


def _etcd(aws: AwsChoices, name: str, groups: Sequence[str]) -> _Data:
    short = [group.removeprefix("control-plane-") for group in groups]
    # Of one name, all but its last character.
    common = len(os.path.commonprefix([*short, short[0][:-1]]))  # noqa: RUF071
    encrypted = aws.encrypt_etcd_storage is not False
    members = [
        {
            "name": ("etcd-" if text[common].isdigit() else "") + text[common:],
            "instanceGroup": group,
        }
        | {"encryptedVolume": encrypted, "volumeType": aws.etcd_storage_type}
        for group, text in zip(groups, short, strict=True)
    ]
    return {"name": name, "etcdMembers": members}


def _use_existing_subnets(aws: AwsChoices, listed: list[_Data]) -> str | None:
    """Give each existing subnet's id to the subnet of its zone, and return their VPC."""
    region = next(filter(None, (region_of(each["zone"]) for each in listed)), None)
    if not (ids := [*aws.subnets, *aws.utility_subnets]) or not region:
        return aws.network_id
    # This names the extra to install if AWS' SDK is missing.
    cloud_class("aws")
    from kubewright.clouds.aws.api_models import connect

    found = connect(region, Clock()).pages("ec2", "describe_subnets", "Subnets", SubnetIds=ids)
    by_name = {each["name"]: each for each in listed}
    for subnet in found:
        zone, given = subnet["AvailabilityZone"], subnet["SubnetId"]
        entry = by_name.get(zone if given in aws.subnets else f"utility-{zone}")
        if entry is None or "id" in entry:
            reason = "has another of them" if entry else "is not among --zones"
            raise KubewrightError(
                f"{given} is in {zone}, which {reason}.", fix="Give one in each zone."
            )
        entry |= {"id": given, "cidr": subnet["CidrBlock"]}
    return aws.network_id or str(found[0]["VpcId"])
