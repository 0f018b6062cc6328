"""Start etcd on its data or, with none, as an initial member, from a backup or as a learner."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.files import sync_directory
from kubewright.node.etcd_manager.decision import DiskState, Start, decide
from kubewright.node.etcd_manager.epochs import data_directory, is_superseded, record_epoch
from kubewright.node.etcd_manager.etcdctl import Etcd, restore_snapshot
from kubewright.node.etcd_manager.machine import LEAVING, ThisMachine
from kubewright.node.etcd_manager.space import default_quota
from kubewright.store.backups import EtcdSettings

_QUOTA = "--quota-backend-bytes="


def start(machine: ThisMachine, etcd: Etcd, command: list[str]) -> None:
    data = data_directory(command)
    if not any(each.startswith(_QUOTA) for each in command):
        # Not in the machine's configuration, so that growing a volume replaces no machine.
        command = [*command, f"{_QUOTA}{default_quota(data.parent)}"]
    # Only the first start after a boot depends on the store.
    if not (etcd.started_marker.exists() and _has_data(data)):
        command = command + _prepare(machine, etcd, data)
        etcd.started_marker.touch()
    os.execv(command[0], command)


def _prepare(machine: ThisMachine, etcd: Etcd, data: Path) -> list[str]:
    """Get the data directory ready, and return the flags that say who the members are."""
    settings, member = machine.settings(), machine.member
    disk = _disk_state(machine, etcd, settings, data)
    formed = not disk.is_usable and machine.backups.formed(settings.epoch) is not None
    how = decide(member, disk, settings, formed=formed)
    if how is Start.ON_ITS_DATA:
        return []
    if disk.has_data:
        shutil.rmtree(data.with_suffix(".replaced"), ignore_errors=True)
        data.rename(data.with_suffix(".replaced"))
    if how is Start.REFUSE:
        raise KubewrightError(f"{member} is no longer a member of etcd.")
    shutil.rmtree(data, ignore_errors=True)
    # After a power cut, the old data must not be found beside the new epoch.
    sync_directory(data.parent)
    record_epoch(data, settings)
    token = f"--initial-cluster-token={etcd.name}-{settings.epoch}"
    if how is Start.AS_LEARNER:
        peers = _join(machine, etcd)
        LEAVING.unlink(missing_ok=True)
        return [token, _initial_cluster(etcd, peers), "--initial-cluster-state=existing"]
    flags = [token, _initial_cluster(etcd, settings.initial_members)]
    if how is Start.FROM_BACKUP:
        _restore(machine, etcd, settings, data, flags)
    return flags


def _disk_state(machine: ThisMachine, etcd: Etcd, settings: EtcdSettings, data: Path) -> DiskState:
    if not _has_data(data):
        return DiskState(has_data=False)
    if is_superseded(data, settings, machine.backups):
        return DiskState(has_data=True, superseded=True)
    return DiskState(has_data=True, was_removed=_was_removed(machine, etcd, settings))


def _has_data(data: Path) -> bool:
    return any(data.glob("member/wal/*.wal"))


def _was_removed(machine: ThisMachine, etcd: Etcd, settings: EtcdSettings) -> bool:
    if not LEAVING.exists():
        return False
    peers = etcd.healthy(set(settings.members) - {machine.member})
    return bool(peers) and all(each.name != machine.member for each in etcd.members(peers[0]))


def _initial_cluster(etcd: Etcd, members: Iterable[str]) -> str:
    return "--initial-cluster=" + ",".join(f"{name}={etcd.peer_url(name)}" for name in members)


def _restore(
    machine: ThisMachine, etcd: Etcd, settings: EtcdSettings, data: Path, flags: list[str]
) -> None:
    backup = machine.backups.find(settings.restore)
    if backup is None:
        raise KubewrightError(f"The backup {settings.restore} is no longer in the store.")
    if etcd.name not in backup.snapshots:
        return
    file, draft = data.with_suffix(".snapshot"), data.with_suffix(".draft")
    with file.open("wb") as output:
        output.writelines(machine.backups.content(backup, etcd.name, machine.encryption_keys))
    shutil.rmtree(draft, ignore_errors=True)
    own = [
        f"--name={machine.member}",
        f"--initial-advertise-peer-urls={etcd.peer_url(machine.member)}",
    ]
    restore_snapshot(file, settings.restore_revision, f"--data-dir={draft}", *own, *flags)
    draft.rename(data)
    sync_directory(data.parent)
    file.unlink()


def _join(machine: ThisMachine, etcd: Etcd) -> list[str]:
    """Join as a learner, and return the members.

    etcd takes one learner at a time, so this may wait.
    """
    reported = ""
    while True:
        try:
            return _try_to_join(machine, etcd)
        except TemporaryError as error:
            if error.message != reported:
                sys.stderr.write(f"{machine.member} waits to join: {error.message}\n")
                reported = error.message
            time.sleep(0.5)


def _try_to_join(machine: ThisMachine, etcd: Etcd) -> list[str]:
    settings, member = machine.settings(), machine.member
    peers = etcd.healthy({*settings.members, *settings.initial_members} - {member})
    if not peers:
        raise TemporaryError(
            "it has no data, and no other member has a quorum. "
            "If their data is lost too, run `kubewright backup restore`."
        )
    own = next((each for each in etcd.members(peers[0]) if each.name == member), None)
    if own and own.started:
        # A member that has forgotten its votes must come back as a new one.
        etcd.call(peers[0], "member", "remove", f"{own.id:x}")
    if not own or own.started:
        etcd.call(
            peers[0], "member", "add", member, "--learner", f"--peer-urls={etcd.peer_url(member)}"
        )
    return [each.name for each in etcd.members(peers[0])]
