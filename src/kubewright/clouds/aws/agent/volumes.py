"""Attach and mount the EBS volumes of a free etcd member."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from kubewright.clouds.aws import inventory, tag_names
from kubewright.clouds.aws.api import Aws, Raw, tags_of
from kubewright.errors import TemporaryError
from kubewright.node.agent.console import log
from kubewright.node.commands import run
from kubewright.node.config.machine import ETCD_DISK

_DEVICES = {"main": "/dev/xvdu", "events": "/dev/xvdv"}
_NOTHING_FOUND = 2


def take_member(aws: Aws, cluster_id: str, instance: Raw, etcds: Sequence[str]) -> str:
    """Take a member's volumes, and return its name.

    EC2 attaches a volume to one instance only, so whoever has `main` is the member.
    """
    instance_id = instance["InstanceId"]
    volumes = {
        (tags[tag_names.MEMBER], tags[tag_names.ETCD]): volume
        for volume in inventory.without_duplicates(inventory.etcd_volumes(aws, cluster_id))
        if (tags := tags_of(volume))[tag_names.GROUP] == tags_of(instance).get(tag_names.GROUP)
        or inventory.attached_instance(volume) == instance_id
    }
    mains = {member: volume for (member, etcd), volume in sorted(volumes.items()) if etcd == "main"}
    own = [
        member
        for member, volume in mains.items()
        if inventory.attached_instance(volume) == instance_id
    ]
    free = [member for member, volume in mains.items() if volume["State"] == "available"]
    if not own and not free:
        holders = ", ".join(str(inventory.attached_instance(volume)) for volume in mains.values())
        raise TemporaryError(f"its group's volumes are in use by {holders or 'nothing, or gone'}")
    member = (own or free)[0]
    for etcd in sorted(etcds, key=lambda name: name != "main"):
        if (member, etcd) not in volumes:
            raise TemporaryError(f"member {member} has no volume for {etcd}")
        _mount(_attach(aws, instance_id, volumes[member, etcd], _DEVICES[etcd]), _directory(etcd))
    return member


def grow(etcds: list[str]) -> None:
    """Grow each file system to the size of its volume, which the spec may have enlarged."""
    for etcd in etcds:
        run(
            "resize2fs", run("findmnt", "--noheadings", "--output=SOURCE", _directory(etcd)).strip()
        )


def _directory(etcd: str) -> str:
    return ETCD_DISK if etcd == "main" else f"{ETCD_DISK}-{etcd}"


def _attach(aws: Aws, instance_id: str, volume: Raw, device: str) -> Path:
    name = volume["VolumeId"]
    if inventory.attached_instance(volume) != instance_id:
        lost = ("VolumeInUse", "IncorrectState")
        given = {"VolumeId": name, "InstanceId": instance_id, "Device": device}
        aws.call("ec2", "attach_volume", ignore=lost, **given)
        raise TemporaryError(f"{name} is being attached")
    # Nitro numbers disks as they come, and gives the volume's id as the serial number.
    by_serial = Path(f"/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_{name.replace('-', '')}")
    for path in (by_serial, Path(device)):
        if path.exists():
            return path
    raise TemporaryError(f"{name} has not appeared as a disk")


def _mount(disk: Path, directory: str) -> None:
    Path(directory).mkdir(0o700, parents=True, exist_ok=True)
    if Path(directory).is_mount():
        return
    # blkid says the same of a blank disk and of one that it cannot read.
    with disk.open("rb") as file:
        file.read(2**20)
    if not run("blkid", "--probe", str(disk), tolerated=(_NOTHING_FOUND,)):
        log(f"formats {disk.name}, which is blank")
        run("mkfs.ext4", "-q", str(disk))
    run("mount", "-t", "ext4", str(disk), directory)
    Path(directory).chmod(0o700)
