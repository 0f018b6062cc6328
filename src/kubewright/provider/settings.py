"""Build the lifecycle's context from the provider block and one of Terraform's calls."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kubewright.clock import Clock
from kubewright.errors import DeadlineExceeded, KubewrightError
from kubewright.events import Event, Finished, Notice, Started, Waiting
from kubewright.provider.protocol.handlers import Call, Diagnostic, Provider, Refused, log
from kubewright.provider.protocol.schema import Attribute, Primitive
from kubewright.provider.protocol.values import Values
from kubewright.store import address
from kubewright.store.blobs import NoBucket

if TYPE_CHECKING:
    from kubewright.lifecycle.context import Context
    from kubewright.store.record import Record

STATE_STORE = Attribute(
    Primitive.STRING,
    "Where clusters are recorded: file://, s3://, gs:// or az://. If unset, KUBEWRIGHT_STATE, "
    "then KOPS_STATE_STORE, then a directory of your own, as for the command line.",
)


@dataclass
class Settings:
    store: str | None = None
    """None while it is not known: the same apply may make its bucket."""
    unknown: str = "state_store"
    """What is not known, in that case."""

    def context(self, call: Call, *, recorded: str = "", timeout: float = math.inf) -> Context:
        """Return a context.

        `recorded` is the store that a resource's state names, for when ours is not known.
        """
        from kubewright.lifecycle.context import Context
        from kubewright.store.state import open_state

        if not (self.store or recorded):
            raise KubewrightError(
                f"The provider's {self.unknown} is not known yet.",
                fix="Apply what it depends on first, with -target, or add depends_on.",
            )
        watch = _Watch(call, timeout)
        return Context(open_state(self.store or recorded), watch.hear, watch)

    def find(self, call: Call, name: str) -> Record | None:
        """Return a cluster's record, or None, even if this very plan is to create the store's
        bucket.
        """
        with suppress(NoBucket):
            return self.context(call).state.cluster(name).find() if self.store else None
        return None


class WithStore(Provider):
    """A provider whose block names a state store."""

    settings: Settings

    def validate(self, call: Call, config: Values) -> None:
        if isinstance(store := config.get("state_store"), str):
            try:
                address.choose(store)
            except KubewrightError as error:
                detail = f"{error.message}\n\n{error.fix}"
                raise Refused(
                    [Diagnostic("Invalid state store", detail, ("state_store",))]
                ) from None

    def configure(self, call: Call, config: Values) -> None:
        store = config.get("state_store")
        self.settings.store = address.choose(store) if isinstance(store, str | None) else None


class _Watch(Clock):
    """Logs progress, and ends the work at its next wait or step if it is stopped or overdue."""

    def __init__(self, call: Call, timeout: float) -> None:
        self._stopping = call.stopping
        self._timeout = timeout
        self._deadline = self.monotonic() + timeout
        self._latest = "Starting"

    def sleep(self, seconds: float) -> None:
        self._stopping.wait(seconds)
        self._check()

    def hear(self, event: Event) -> None:
        match event:
            case Started(step):
                self._latest = step
                self._check()
                log(step)
            case Waiting(step, reason):
                self._latest = f"{step}: {reason}"
                log(self._latest)
            case Finished(step, ok):
                log(f"{step}: {'done' if ok else 'failed'}")
            case Notice(text, warning):
                log(text, "WARN" if warning else "INFO")

    def _check(self) -> None:
        if self._stopping.is_set():
            raise KubewrightError(f"Interrupted. It had got to: {self._latest}.")
        if self.monotonic() >= self._deadline:
            raise DeadlineExceeded(
                f"Timed out after {self._timeout:g}s. It had got to: {self._latest}",
                fix="The timeouts block can allow more time.",
            )
