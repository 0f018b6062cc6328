"""The lock on a cluster: a file that names its holder and runs out unless it is renewed."""

from __future__ import annotations

import json
import os
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from datetime import UTC, datetime, timedelta

from kubewright.clock import Clock
from kubewright.errors import Conflict, KubewrightError
from kubewright.store.blobs import Blob, Blobs
from kubewright.store.process import Process, has_ended, this_process
from kubewright.store.provenance import current_user

DURATION = timedelta(seconds=60)
RENEW_EVERY = timedelta(seconds=15)


@dataclass(frozen=True)
class Claim:
    token: str
    user: str
    purpose: str
    process: Process
    since: datetime
    expires: datetime

    def encode(self) -> bytes:
        return json.dumps(asdict(self), indent=2, default=datetime.isoformat).encode() + b"\n"

    @classmethod
    def decode(cls, content: bytes) -> Claim:
        """Parse a lock file. Fields that a later version adds are ignored."""
        found = json.loads(content)
        process = {field.name: found["process"][field.name] for field in fields(Process)}
        process["pid"] = int(process["pid"])
        return cls(
            token=found["token"],
            user=found["user"],
            purpose=found["purpose"],
            process=Process(**process),
            since=datetime.fromisoformat(found["since"]).astimezone(UTC),
            expires=datetime.fromisoformat(found["expires"]).astimezone(UTC),
        )

    def __str__(self) -> str:
        return (
            f"{self.user} on {self.process.host} (pid {self.process.pid}), "
            f"for {self.purpose}, since {self.since:%Y-%m-%d %H:%M:%S %Z}"
        )


class Lease:
    def __init__(self, blobs: Blobs, path: str, url: str, purpose: str, clock: Clock) -> None:
        self._blobs = blobs
        self._path = path
        self._url = url
        self._clock = clock
        now = clock.now()
        self._claim = Claim(os.urandom(16).hex(), current_user(), purpose, this_process(), now, now)
        self._mutex = threading.Lock()
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep, name="lease", daemon=True)

    def __enter__(self) -> Lease:
        self._acquire()
        self._renewer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._released.set()
        self._renewer.join()
        # A lease that cannot be removed runs out; saying so would hide how the work ended.
        with suppress(KubewrightError):
            # Buckets have no conditional delete. Once renewed, nobody else may take the file.
            self._confirm(renew=True)
            self._blobs.remove(self._path)

    def check(self) -> None:
        """Raise Conflict unless this is still the only writer. Call it before each change."""
        try:
            self._confirm(renew=self._claim.expires - self._clock.now() < DURATION / 2)
        except Conflict:
            raise
        except KubewrightError as error:
            if self._clock.now() >= self._claim.expires:
                raise Conflict(
                    f"The lock on {self._url} ran out and cannot be renewed. {error.message}",
                    fix="Run the command again when the store answers.",
                ) from error

    def _acquire(self) -> None:
        # A second round finds out who won a race, which after a retried write may be us.
        for _ in range(5):
            found = self._read()
            if found and found[0].token == self._claim.token:
                return
            if found:
                self._refuse_if_held(found[0])
            self._claim = replace(self._claim, expires=self._clock.now() + DURATION)
            content = self._claim.encode()
            if (
                self._blobs.replace(self._path, content, found[1])
                if found
                else self._blobs.create(self._path, content)
            ):
                return
        raise Conflict(f"Others keep taking the lock on {self._url}.", fix="Try again.")

    def _refuse_if_held(self, holder: Claim) -> None:
        left = (holder.expires - self._clock.now()).total_seconds()
        if left > 0 and not has_ended(
            holder.process, holder.expires - DURATION, self._claim.process
        ):
            raise Conflict(
                f"{self._url} is locked by {holder}.",
                fix="Wait for that command to end. If it has died, the lock expires at "
                f"{holder.expires:%H:%M:%S %Z}, in {left:.0f}s.",
            )

    def _keep(self) -> None:
        # Real time: a test's clock does not sleep, and this would spin.
        while not self._released.wait(RENEW_EVERY.total_seconds()):
            with suppress(KubewrightError):  # check() reports what lasts.
                self._confirm(renew=True)

    def _confirm(self, *, renew: bool) -> None:
        with self._mutex:
            seen = self._read_own()
            if not renew:
                return
            claim = replace(self._claim, expires=self._clock.now() + DURATION)
            if self._blobs.replace(self._path, claim.encode(), seen):
                self._claim = claim
            else:
                self._read_own()

    def _read_own(self) -> Blob:
        found = self._read()
        if found and found[0].token == self._claim.token:
            self._claim = found[0]
            return found[1]
        successor = f" It is now held by {found[0]}." if found else ""
        raise Conflict(
            f"This command lost its lock on {self._url}.{successor}",
            fix="Run it again: it continues from what is there.",
        )

    def _read(self) -> tuple[Claim, Blob] | None:
        blob = self._blobs.read(self._path)
        if blob is None:
            return None
        try:
            return Claim.decode(blob.content), blob
        except (ValueError, KeyError, TypeError):
            raise Conflict(
                f"The lock on {self._url} is damaged.",
                fix=f"If no other command is running, remove {self._path} from the store.",
            ) from None
