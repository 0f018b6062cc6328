"""List a cluster's instances and etcd volumes by their tags. The agent uses this module too."""

from __future__ import annotations

from collections.abc import Iterable

from kubewright.clouds.aws.api import Aws, Raw, tags_of, where
from kubewright.clouds.aws.tag_names import CLUSTER_ID, ETCD, MEMBER

LIVING = ("pending", "running", "stopping", "stopped")


def of_cluster(cluster_id: str) -> list[Raw]:
    return where(**{f"tag:{CLUSTER_ID}": cluster_id})


def instances(aws: Aws, cluster_id: str, **filters: str | tuple[str, ...]) -> list[Raw]:
    narrowed = of_cluster(cluster_id) + where(**{"instance_state_name": LIVING, **filters})
    found = aws.pages(
        "ec2", "describe_instances", "Reservations", Filters=narrowed, MaxResults=1000
    )
    return [instance for reservation in found for instance in reservation["Instances"]]


def address(instance: Raw, *, ipv6: bool) -> str:
    """Return the address by which the cluster knows an instance, once it has one."""
    if not ipv6:
        return str(instance.get("PrivateIpAddress", ""))
    return next(
        (each["Ipv6Address"] for each in primary_eni(instance).get("Ipv6Addresses", ())), ""
    )


def primary_eni(instance: Raw) -> Raw:
    interfaces = instance.get("NetworkInterfaces", ())
    return next((each for each in interfaces if each["Attachment"]["DeviceIndex"] == 0), {})


def etcd_volumes(aws: Aws, cluster_id: str) -> list[Raw]:
    filters = of_cluster(cluster_id) + where(tag_key=MEMBER)
    found = aws.pages("ec2", "describe_volumes", "Volumes", Filters=filters)
    return [each for each in found if each["State"] not in ("deleting", "deleted")]


def without_duplicates(volumes: Iterable[Raw]) -> list[Raw]:
    """Return one volume for each member and etcd cluster: the attached one, or else the oldest."""

    def rank(volume: Raw) -> tuple[object, ...]:
        free, failed = attached_instance(volume) is None, volume["State"] == "error"
        return free, failed, volume["CreateTime"], volume["VolumeId"]

    found: dict[tuple[str, str], Raw] = {}
    for each in sorted(volumes, key=rank):
        found.setdefault((tags_of(each)[MEMBER], tags_of(each)[ETCD]), each)
    return list(found.values())


def attached_instance(volume: Raw) -> str | None:
    attached = (each for each in volume.get("Attachments", ()) if each["State"] != "detached")
    return next((each["InstanceId"] for each in attached), None)
