"""Carry out steps one at a time, and observe the cloud again after each.

So a run that was killed is finished by the next, and no step is taken on an old view of the cloud.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import replace

from kubewright.clock import wait_until
from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import Busy, Operation
from kubewright.clouds.managed.observation import ObservedState, check_control_plane, observe
from kubewright.clouds.managed.status import ManagedStatus, SentRequest
from kubewright.clouds.managed.steps import Step
from kubewright.errors import DeadlineExceeded, KubewrightError, TemporaryError
from kubewright.events import step as reported
from kubewright.graph.plan import Action
from kubewright.spec.versions import minor_text

_LONGEST = 4 * 3600
_LONGEST_BUSY = 3600
_TRIES_ON_FAULT = 5
_VERBS = {"create": "Creating", "update": "Updating", "replace": "Replacing", "delete": "Deleting"}

Report = Callable[[str], None]


class Operations:
    def __init__(self, cloud: ManagedCloud, store: Callable[[ManagedStatus], object]) -> None:
        self._cloud, self._clock, self._store = cloud, cloud.clock, store
        self._status = cloud.managed_status

    def run(
        self,
        steps_of: Callable[[ObservedState], list[Step]],
        prepare: Callable[[Step], None] = lambda step: None,
    ) -> ObservedState:
        """Carry out steps until none is left, and return the last observed state."""
        while steps := steps_of(observed := self._settled()):
            first, change = steps[0], steps[0].change
            prepare(first)
            title = f"{_VERBS[change.action]} {change.kind} {change.name}"
            with reported(self._cloud.listener, title) as report:
                self._carry_out(first, steps_of, report)
        self._save(replace(self._status, last_request=None))
        return observed

    def _carry_out(
        self, step: Step, steps_of: Callable[[ObservedState], list[Step]], report: Report
    ) -> None:
        digest, faults = _step_digest(step), 0
        deadline = self._clock.monotonic() + _LONGEST_BUSY

        def still_due(patience: float) -> Step | None:
            end = self._clock.monotonic() + patience
            while due := [
                each for each in steps_of(self._settled()) if _step_digest(each) == digest
            ]:
                if self._clock.monotonic() >= end:
                    return due[0]
                self._clock.sleep(self._cloud.poll_seconds)
            return None

        due = still_due(lag) if (lag := self._lag_left(digest)) else step
        while due:
            try:
                self._complete(due, report)
            except TemporaryError as error:
                faults += not isinstance(error, Busy)
                if faults == _TRIES_ON_FAULT or self._clock.monotonic() >= deadline:
                    raise
                if isinstance(error, Busy) and step.change.action is not Action.DELETE:
                    # A failed control plane may answer "not now" for ever.
                    check_control_plane(self._cloud, self._observe())
                report(error.message)
                self._clock.sleep(self._cloud.poll_seconds * 2)
                due = still_due(self._lag_left(digest))
                continue
            if still_due(self._cloud.lag_seconds):
                raise KubewrightError(
                    f"{self._cloud.title} took the request to {step.change.heading}, but still "
                    "reports it as it was.",
                    fix="\n".join([*step.change.details(), "Look at the cluster in its console."]),
                )
            return

    def _complete(self, step: Step, report: Report) -> None:
        self._save(
            replace(self._status, last_request=SentRequest(_step_digest(step), self._clock.now()))
        )
        try:
            operation = step.start() if step.start else self._create()
        except KubewrightError as error:
            if isinstance(error, Busy) or not isinstance(error, TemporaryError):
                self._save(replace(self._status, last_request=None, create_requested_at=""))
            raise
        try:
            self._wait(operation, "the operation", report)
        except KubewrightError as error:
            if not isinstance(error, DeadlineExceeded):
                self._save(replace(self._status, last_request=None))
                if step.start is None:
                    check_control_plane(self._cloud, self._observe(), error.message)
            raise

    def _create(self) -> Operation:
        cloud, version = self._cloud, self._cloud.manifest.cluster.kubernetes_version
        now = self._clock.now().isoformat()
        self._save(replace(self._status, create_requested_at=now, cloud_id=""))
        known_id, operation = cloud.create(
            cloud.desired, version and minor_text(version), cloud.desired_pools
        )
        if known_id:
            self._save_id(known_id)
        else:
            self._observe()
        return operation

    def _lag_left(self, digest: str) -> float:
        sent = self._status.last_request
        if sent is None or sent.step_digest != digest:
            return 0
        age = (self._clock.now() - sent.time).total_seconds()
        return min(max(self._cloud.lag_seconds - age, 0), self._cloud.lag_seconds)

    def _settled(self) -> ObservedState:
        if not (observed := self._observe()).busy:
            return observed

        def pending_reason() -> str | None:
            nonlocal observed
            return (observed := self._observe()).busy

        with reported(self._cloud.listener, f"Waiting for {self._cloud.title}") as report:
            self._wait(pending_reason, "what is under way", report)
        return observed

    def _observe(self) -> ObservedState:
        observed = observe(self._cloud, self._status)
        if observed.cluster:
            self._save_id(observed.cluster.id)
        return observed

    def _wait(self, pending_reason: Operation, goal: str, report: Report) -> None:
        wait_until(
            pending_reason,
            goal=goal,
            timeout=_LONGEST,
            clock=self._clock,
            interval=self._cloud.poll_seconds,
            report=report,
            fix="It goes on by itself. Run the command again to go on waiting.",
        )

    def _save_id(self, cloud_id: str) -> None:
        if cloud_id != self._status.cloud_id or self._status.create_requested_at:
            self._save(replace(self._status, cloud_id=cloud_id, create_requested_at=""))

    def _save(self, status: ManagedStatus) -> None:
        if status != self._status:
            self._status = status
            self._store(status)


def _step_digest(step: Step) -> str:
    return hashlib.sha256(repr(step.change).encode()).hexdigest()[:16]
