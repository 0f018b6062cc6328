"""Run a Job with ttlSecondsAfterFinished once for each change of it, although it deletes itself.

The ledger holds the digest of each such Job, followed by "done" or, while it runs, by the uid of
the run before. Its Events tell how a run ended that was gone before we could look.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

from kubewright.applier.objects import ObjectKey, key_of, title_of, with_metadata
from kubewright.errors import KubewrightError
from kubewright.kube.client import Client, Object
from kubewright.services.ledger import Ledger
from kubewright.services.readiness import workload_problem

_JOB, _PREFIX, _DONE = ("batch", "Job"), "job.", "done"
_PLACEHOLDER = "kubewright/placeholder"
_ENDINGS = (
    "Completed",
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
    "PodFailurePolicy",
)


def expires(body: Object) -> bool:
    """Return whether the object is a Job that Kubernetes runs at once, and then deletes."""
    spec = body.get("spec")
    if key_of(body)[:2] != _JOB or not isinstance(spec, dict):
        return False
    is_run = not spec.get("suspend") and not spec.get("managedBy")
    return is_run and spec.get("ttlSecondsAfterFinished") is not None


@dataclass(frozen=True)
class ExpiringJobs:
    """Tracks the Jobs that delete themselves.

    Every object given to it has its namespace resolved.
    """

    client: Client
    ledger: Ledger

    def has_expired(self, body: Object) -> bool:
        """Return whether this very Job has succeeded, and has been deleted since."""
        if not expires(body) or not self._state(body):
            return False
        live = self.client.get(self.client.path_of(body))
        if live and not live["metadata"].get("deletionTimestamp") and not _is_placeholder(live):
            return False
        return self._state(body) == _DONE or self._ending(body).get("reason") == "Completed"

    def record_start(self, body: Object) -> None:
        if expires(body):
            events = self._events(body)
            self._record(body, events[-1]["involvedObject"]["uid"] if events else "first")

    def problem(self, body: Object) -> str | None:
        """Return why the Job has not succeeded yet. If it has, record that."""
        if self._state(body) == _DONE:
            return None
        if problem := workload_problem(self.client, body):
            return problem
        if not self.client.get(self.client.path_of(body)):
            if not (ending := self._ending(body)):
                return f"{title_of(body)} has gone, and no Event says that it finished"
            if ending["reason"] != "Completed":
                raise KubewrightError(f"{title_of(body)} failed: {ending.get('message')}")
        self._record(body, _DONE)
        return None

    def hold_place(self, body: Object, ownership: dict[str, dict[str, str]]) -> None:
        """Create the Job such that it never runs, because Helm creates whatever is missing."""
        inert = body | {"spec": body["spec"] | {"suspend": True, "managedBy": _PLACEHOLDER}}
        inert = with_metadata(with_metadata(inert, **ownership), labels={_PLACEHOLDER: "true"})
        self.client.create(self.client.path_of(body).rpartition("/")[0], inert)

    def remove_placeholders(self, only: Iterable[Object] | None = None) -> None:
        keys = None if only is None else set(map(key_of, only))
        for found in self.client.find("/apis/batch/v1/jobs", labelSelector=_PLACEHOLDER):
            live = {"apiVersion": "batch/v1", "kind": "Job"} | found
            if _is_placeholder(live) and (keys is None or key_of(live) in keys):
                self.client.discard(live)

    def keep_only(self, declared: Iterable[ObjectKey]) -> None:
        self.ledger.keep_only(_PREFIX, {_entry(key) for key in declared if key[:2] == _JOB})

    def _state(self, body: Object) -> str:
        digest, _, state = self.ledger.get(_entry(key_of(body))).partition(" ")
        return state if digest == _digest(body) else ""

    def _record(self, body: Object, state: str) -> None:
        self.ledger.record({_entry(key_of(body)): f"{_digest(body)} {state}"})

    def _ending(self, body: Object) -> Object:
        """Return the Event that ended the latest run, unless that is the run before ours."""
        events = self._events(body)
        run = events[-1]["involvedObject"]["uid"] if events else ""
        if run == self._state(body):
            return {}
        of_run = (each for each in events if each["involvedObject"]["uid"] == run)
        return next((each for each in of_run if each.get("reason") in _ENDINGS), {})

    def _events(self, body: Object) -> list[Object]:
        key = key_of(body)
        about = f"involvedObject.kind=Job,involvedObject.name={key.name},source=job-controller"
        found = self.client.find(f"/api/v1/namespaces/{key.namespace}/events", fieldSelector=about)
        # The controller names an Event after its object and the time, in nanoseconds.
        return sorted(found, key=lambda each: each["metadata"]["name"])


def _is_placeholder(live: Object) -> bool:
    return bool(live["spec"].get("managedBy") == _PLACEHOLDER)


def _entry(key: ObjectKey) -> str:
    return f"{_PREFIX}{key.namespace}.{key.name}"


def _digest(body: Object) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:16]
