"""What a control-plane machine does for etcd by itself: promotion, backups, defragmentation."""

from __future__ import annotations

import shutil
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.node.config import ETCD_DISK
from kubewright.node.keeper.etcdctl import Etcd, check_snapshot
from kubewright.node.keeper.machine import LEAVING, ThisMachine
from kubewright.store.backups import SCHEDULED, Backup

_LEAST_WASTE = 32 * 2**20
# Defragmenting stops a member for a moment, so members take turns of this many seconds.
_TURN = 300
_LONGEST = 3600


def upkeep(machine: ThisMachine) -> None:
    for etcd in machine.etcds:
        while not etcd.is_healthy(machine.member) and not LEAVING.exists():
            _promote(machine, etcd)
            time.sleep(0.2)
    now = datetime.now(UTC)
    # Trouble with the store is for `validate` to report. It must not count against the machine.
    try:
        for etcd in machine.etcds:
            _defragment(machine, etcd, now)
        _back_up_if_due(machine, now)
    except (KubewrightError, OSError) as error:
        sys.stderr.write(f"{now:%Y-%m-%d %H:%M:%S} {error}\n")


def _back_up_if_due(machine: ThisMachine, now: datetime) -> None:
    settings = machine.settings()
    if machine.backups.formed(settings.epoch) is None:
        machine.backups.mark_formed(settings.epoch, now)
    elif settings.interval and machine.etcds[0].leads(machine.member):
        latest = machine.backups.latest(settings) or now
        if (now - latest).total_seconds() >= settings.interval:
            sys.stderr.write(f"Took the backup {back_up(machine, SCHEDULED).name}.\n")


def back_up(machine: ThisMachine, reason: str) -> Backup:
    settings, now = machine.settings(), datetime.now(UTC)
    # Beside the data, if that disk is still there: the others may be small, or memory.
    folder = Path(ETCD_DISK if any(Path(ETCD_DISK).iterdir()) else "/var/lib", f"backup-{reason}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700)
    try:
        files = {etcd.name: folder / etcd.name for etcd in machine.etcds}
        for etcd in machine.etcds:
            etcd.call(machine.member, "snapshot", "save", str(files[etcd.name]), timeout=_LONGEST)
            check_snapshot(files[etcd.name])
        version = machine.config.versions["kubernetes"]
        backup = machine.backups.add(settings, reason, now, version, files)
    finally:
        shutil.rmtree(folder)
    machine.backups.prune(settings, now)
    return backup


def _promote(machine: ThisMachine, etcd: Etcd) -> None:
    status = etcd.status(machine.member)
    if status.get("isLearner"):
        settings = machine.settings()
        for peer in etcd.healthy({*settings.members, *settings.founders} - {machine.member})[:1]:
            # Refused until the learner has caught up.
            with suppress(TemporaryError):
                etcd.call(peer, "member", "promote", f"{status['header']['member_id']:x}")


def _defragment(machine: ThisMachine, etcd: Etcd, now: datetime) -> None:
    status = etcd.status(machine.member)
    used = status.get("dbSizeInUse", 0)
    if status.get("dbSize", 0) - used < max(used, _LEAST_WASTE):
        return
    names = sorted(each.name for each in etcd.members(machine.member))
    turn, elapsed = divmod(int(now.timestamp()), _TURN)
    # Only early in its turn, so that it is over before the next member's.
    its_turn = len(names) == 1 or (
        names[turn % len(names)] == machine.member and elapsed < _TURN / 2
    )
    if its_turn and etcd.healthy(names) == names:
        etcd.call(machine.member, "defrag", timeout=_LONGEST)
        sys.stderr.write(f"Defragmented {etcd.name}, which had {status['dbSize']} bytes.\n")
