"""Maintain etcd with no operator there: promote learners, take backups and defragment."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.node.config.machine import ETCD_DISK
from kubewright.node.etcd_manager.epochs import is_superseded
from kubewright.node.etcd_manager.etcdctl import LONGEST, Etcd, check_snapshot
from kubewright.node.etcd_manager.machine import LEAVING, ThisMachine
from kubewright.node.etcd_manager.space import clear_alarm, defragment
from kubewright.store.backups import SCHEDULED, Backup

# How long a sick events cluster may delay the work on main.
_WAIT_FOR_EVENTS = 30


def maintain(machine: ThisMachine) -> None:
    healthy = _await_health(machine)
    now = datetime.now(UTC)
    for etcd in healthy:
        for job in (clear_alarm, defragment):
            with _logging_failure(now):
                job(etcd, machine.member, now)
    with _logging_failure(now):
        _back_up_if_due(machine, now, all_healthy=healthy == machine.etcds)


def _await_health(machine: ThisMachine) -> list[Etcd]:
    """Promote this member where it is a learner, and return the clusters in which it is healthy."""
    main, deadline = machine.etcds[0], time.monotonic() + _WAIT_FOR_EVENTS
    while True:
        healthy = [etcd for etcd in machine.etcds if etcd.is_healthy(machine.member)]
        if healthy == machine.etcds or LEAVING.exists():
            return healthy
        if main in healthy and time.monotonic() >= deadline:
            return healthy
        for etcd in machine.etcds:
            if etcd not in healthy:
                _promote(machine, etcd)
        time.sleep(0.2)


@contextmanager
def _logging_failure(now: datetime) -> Iterator[None]:
    """Log a task's failure, for `validate` to report.

    It stops no other task and fails no machine.
    """
    try:
        yield
    except (KubewrightError, OSError) as error:
        sys.stderr.write(f"{now:%Y-%m-%d %H:%M:%S} {error}\n")


def _back_up_if_due(machine: ThisMachine, now: datetime, *, all_healthy: bool) -> None:
    settings = machine.settings()
    # Data from before a restore must neither mark the new epoch as formed nor be backed up in it.
    if is_superseded(machine.main_data, settings, machine.backups):
        return
    if machine.backups.formed(settings.epoch) is None:
        # After this mark, no initial member may start without a peer.
        if all_healthy:
            machine.backups.mark_formed(settings.epoch, now)
    elif settings.interval and (machine.has_own_backups or machine.etcds[0].leads(machine.member)):
        latest = machine.backups.latest(settings) or now
        if (now - latest).total_seconds() >= settings.interval:
            backup = back_up(machine, SCHEDULED)
            sys.stderr.write(f"Took the backup {backup.name} of {', '.join(backup.snapshots)}.\n")


def back_up(machine: ThisMachine, reason: str) -> Backup:
    """Back up main, and events if it gives a snapshot. Without one, events is restored empty."""
    settings, now = machine.settings(), datetime.now(UTC)
    # Beside the data, if that disk is still there: the others may be small, or memory.
    directory = Path(
        ETCD_DISK if any(Path(ETCD_DISK).iterdir()) else "/var/lib", f"backup-{reason}"
    )
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(0o700)
    try:
        main, *others = machine.etcds
        files = {main.name: _snapshot(main, machine.member, directory)}
        for etcd in others:
            with suppress(TemporaryError):
                files[etcd.name] = _snapshot(etcd, machine.member, directory)
        version = machine.config.versions["kubernetes"]
        backup = machine.backups.add(settings, reason, now, version, files, machine.encryption_keys)
    finally:
        shutil.rmtree(directory)
    machine.backups.prune(settings, now)
    # Where every member takes the scheduled backups, one copy of them is enough.
    is_twin = reason == SCHEDULED and machine.has_own_backups and not main.leads(machine.member)
    if settings.copy_url and not is_twin:
        copies = machine.backups_at(settings.copy_url)
        machine.backups.copy(backup.path, copies)
        copies.prune(settings, now)
    return backup


def _snapshot(etcd: Etcd, member: str, directory: Path) -> Path:
    # Otherwise etcdctl would wait for the member until its deadline.
    if not etcd.status(member):
        raise TemporaryError("etcd does not answer")
    etcd.call(member, "snapshot", "save", str(file := directory / etcd.name), timeout=LONGEST)
    check_snapshot(file)
    return file


def _promote(machine: ThisMachine, etcd: Etcd) -> None:
    status = etcd.status(machine.member)
    if status.get("isLearner"):
        settings = machine.settings()
        for peer in etcd.healthy({*settings.members, *settings.initial_members} - {machine.member})[
            :1
        ]:
            # Refused until the learner has caught up.
            with suppress(TemporaryError):
                etcd.call(peer, "member", "promote", f"{status['header']['member_id']:x}")
