"""The state store, the event listener and the clock that every use case is given."""

from __future__ import annotations

from dataclasses import dataclass, field

from kubewright.clock import Clock
from kubewright.events import Listener, ignore
from kubewright.store.state import State


@dataclass(frozen=True)
class Context:
    state: State
    listener: Listener = ignore
    clock: Clock = field(default_factory=Clock)
