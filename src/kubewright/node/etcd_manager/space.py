"""Keep etcd's database within its quota: set the quota, defragment, and clear NOSPACE."""

from __future__ import annotations

import shutil
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from kubewright.errors import TemporaryError
from kubewright.node.etcd_manager.etcdctl import LONGEST, Etcd

# etcd's default quota, and the largest that it recommends.
_USUAL_QUOTA, _LARGEST_QUOTA = 2 * 2**30, 8 * 2**30
_LEAST_WASTE = 32 * 2**20
# Defragmenting stops a member for a moment, so members take turns of this many seconds.
_TURN = 300
# Above this share of the quota, the next few writes would raise the alarm again.
_FULL = 0.95


def default_quota(directory: Path) -> int:
    """Return a quarter of the directory's file system, or up to half of a small one.

    A backup and a defragmentation each need room for a copy of the database, and a restore for two.
    """
    disk = shutil.disk_usage(directory).total
    return min(max(disk // 4, min(disk // 2, _USUAL_QUOTA)), _LARGEST_QUOTA)


def defragment(etcd: Etcd, member: str, now: datetime) -> None:
    """Defragment this member if over half of its database is free space, and it is its turn."""
    status = etcd.status(member)
    used = status.get("dbSizeInUse", 0)
    if status.get("dbSize", 0) - used < max(used, _LEAST_WASTE):
        return
    names = sorted(each.name for each in etcd.members(member))
    turn, elapsed = divmod(int(now.timestamp()), _TURN)
    # Only early in its turn, so that it is over before the next member's.
    its_turn = len(names) == 1 or (names[turn % len(names)] == member and elapsed < _TURN / 2)
    if its_turn and etcd.healthy(names) == names:
        etcd.call(member, "defrag", timeout=LONGEST)
        sys.stderr.write(f"Defragmented {etcd.name}, which had {status['dbSize']} bytes.\n")


def clear_alarm(etcd: Etcd, member: str, now: datetime) -> None:
    """Free space in every member that is full, and then disarm NOSPACE. Only the leader does.

    The API server cannot compact under that alarm, and a restored backup brings the alarm with it.
    """
    status = etcd.status(member)
    alarms = status.get("errors", ())
    # etcdctl disarms all alarms or none, and CORRUPT must stay.
    if not alarms or not all("NOSPACE" in each for each in alarms) or not etcd.leads(member):
        return
    # A member that is down raises the alarm again when it returns, if it is still full.
    members = etcd.healthy(each.name for each in etcd.members(member))
    full = [each for each in members if _is_full(etcd, each)]
    revision = status["header"]["revision"]
    if full and _is_worth_trying(etcd, revision, now):
        for each in full:
            _compact(etcd, each, revision)
            etcd.call(each, "defrag", timeout=LONGEST)
        _last_try(etcd).write_text(f"{revision} {now.timestamp()}")
        sys.stderr.write(f"Compacted and defragmented {etcd.name} on {', '.join(full)}.\n")
    if still := [each for each in full if _is_full(etcd, each)]:
        raise TemporaryError(f"{etcd.name} stays read-only: data fills the quota of {still[0]}.")
    etcd.call(member, "alarm", "disarm")
    sys.stderr.write(f"Disarmed the NOSPACE alarm of {etcd.name}.\n")


def _is_full(etcd: Etcd, member: str) -> bool:
    size: int = etcd.status(member).get("dbSize", 0)
    return size > _FULL * etcd.quota(member)


def _last_try(etcd: Etcd) -> Path:
    return etcd.started_marker.with_suffix(".compacted")


def _is_worth_trying(etcd: Etcd, revision: int, now: datetime) -> bool:
    """Return whether to defragment again, which blocks reads: only after a pause and a write.

    dbSizeInUse cannot tell what would be freed: it is only updated by later writes.
    """
    with suppress(FileNotFoundError, ValueError):
        last_revision, last_time = _last_try(etcd).read_text().split()
        return revision != int(last_revision) and now.timestamp() - float(last_time) >= _TURN
    return True


def _compact(etcd: Etcd, member: str, revision: int) -> None:
    """Compact the keyspace.

    One request compacts all members. A second is refused, but waits for the member it asks.
    """
    try:
        etcd.call(member, "compaction", "--physical", str(revision), timeout=LONGEST)
    except TemporaryError as error:
        if "has been compacted" not in error.message:
            raise
