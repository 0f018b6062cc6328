"""Apply one owner's objects in waves, and remove those that it no longer has."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from kubewright.applier.compare import ObjectChange, compare
from kubewright.applier.data_guard import check_deletions, check_step
from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import CRD_KIND, title_of, waves
from kubewright.applier.owner import Owner
from kubewright.applier.secrets import without_secrets
from kubewright.clock import Clock, Task, until
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.graph.plan import Action
from kubewright.kube.addresses import free_leaked_addresses
from kubewright.kube.client import ApiError, Object
from kubewright.kube.health import condition
from kubewright.kube.parallel import in_parallel

_Answer = TypeVar("_Answer")

# How long a missing kind, namespace or account may take to appear, or a port to be let go.
_PATIENCE = 15

_MOST_FAULTS = 10


@dataclass(frozen=True)
class Applier:
    live_objects: LiveObjects
    owner: Owner
    clock: Clock
    timeout: float
    report: Callable[[str], None] = lambda reason: None
    allow_data_loss: Collection[str] = ()

    def apply_objects(self, bodies: Sequence[Object], *, unmarked: bool = False) -> Task:
        """Apply the objects, each after those that it may need. `unmarked` is as for `compare`."""
        for wave in waves(bodies):
            if not self.owner.is_helm_release:
                yield from self.wait("the API", partial(self.live_objects.list_kinds_of, wave))
            yield from self.each(wave, lambda body: self._apply(body, unmarked))

    def remove(self, lives: Sequence[Object], is_prunable: Callable[[Object], bool]) -> Task:
        """Delete the prunable objects, unless that loses data. The others only lose our label."""
        client, remaining = self.live_objects.client, list(lives)

        def remove_remaining() -> None:
            check_deletions(client, list(filter(is_prunable, remaining)), self.allow_data_loss)
            while remaining:
                if is_prunable(remaining[-1]):
                    client.discard(remaining[-1])
                else:
                    unlabelled = {"metadata": {"labels": {self.owner.label: None}}}
                    client.patch(client.path_of(remaining[-1]), unlabelled)
                remaining.pop()

        yield from self.ask(remove_remaining)

    def clear(self, step: ObjectChange) -> str | None:
        """Remove what is in the way of a new object, and return what that still waits for."""
        check_step(self.live_objects.client, step, self.allow_data_loss)
        if not step.live:
            free_leaked_addresses(self.live_objects.client, step.body)
        if not step.live or step.action is Action.UPDATE:
            return None
        self.live_objects.client.discard(step.live)
        return f"the earlier {title_of(step.live)} is being deleted"

    def wait(self, goal: str, pending_reason: Callable[[], str | None]) -> Task:
        return until(
            pending_reason,
            goal=goal,
            timeout=self.timeout,
            clock=self.clock,
            report=self.report,
            interval=0.2,
        )

    def ask(self, question: Callable[[], _Answer]) -> Generator[float, None, _Answer]:
        """Return the result of a function that calls the API, retrying temporary errors."""
        answers: list[_Answer] = []
        yield from self.wait("the API", lambda: answers.append(question()))
        return answers[0]

    def each(self, bodies: Sequence[Object], work: Callable[[Object], str | None]) -> Task:
        """Call `work` on each object in parallel, until it returns no reason to wait for any."""
        clock, pending = self.clock, list(bodies)
        patient_until = clock.monotonic() + _PATIENCE

        def attempt(body: Object) -> tuple[str | None, bool]:
            try:
                return work(body), False
            except KubewrightError as error:
                passing = _may_pass(error) and clock.monotonic() < patient_until
                lasting = not (passing or isinstance(error, TemporaryError))
                return f"{title_of(body)}: {without_secrets(error.message, [body])}", lasting

        def pending_reason() -> str | None:
            results = in_parallel(attempt, pending)
            if faults := [str(text) for text, lasting in results if lasting]:
                raise KubewrightError("\n  ".join(faults[:_MOST_FAULTS]))
            pending[:] = [body for body, (text, _) in zip(pending, results, strict=True) if text]
            return next((text for text, _ in results if text), None)

        yield from self.wait("its objects", pending_reason)

    def step_for(self, placed: Object, *, unmarked: bool) -> ObjectChange | None:
        """Return what applying the object must do. A subclass may adopt or skip it first."""
        return compare(self.live_objects, self.owner, placed, unmarked=unmarked)

    def _apply(self, body: Object, unmarked: bool) -> str | None:
        client = self.live_objects.client
        if not (placed := self.live_objects.placed(body, self.owner.namespace)):
            message = f"the cluster serves no {body['kind']} in {body['apiVersion']}"
            raise ApiError(f"{message}. Install its CRD, or add a dependsOn for it", 404, {})
        try:
            step = self.step_for(placed, unmarked=unmarked)
        finally:
            self.live_objects.forget(placed)
        if step and (pending_reason := self.clear(step)):
            return pending_reason
        if step:
            self.send(step, placed)
        if body["kind"] == CRD_KIND:
            live = client.get(client.path_of(placed)) or {}
            if (state := condition(live, "Established")).get("status") != "True":
                return f"{title_of(body)} is not established: {state.get('message', 'it is new')}"
        return None

    def send(self, step: ObjectChange, placed: Object) -> None:
        self.live_objects.client.apply(step.body, manager=step.manager)


def _may_pass(error: KubewrightError) -> bool:
    """Return whether the refusal may be temporary.

    An address or a port may still be held for the request of a run that was killed.
    """
    return isinstance(error, ApiError) and (
        error.code in (403, 404) or "is already allocated" in error.message
    )
