"""A plan in a file, which ties an apply to what was reviewed. It holds no secret."""

from __future__ import annotations

import hmac
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from kubewright.errors import Conflict, KubewrightError
from kubewright.files import write_atomically
from kubewright.graph.plan import Change, Plan
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.options import ApplyOptions
from kubewright.store.keys import KeysUnavailable
from kubewright.version import __version__

_MEMBER = "saved"
_MOST_NAMED = 10
_PLAN_AGAIN = "Nothing was changed. Save a new plan, review it, and apply that."


@dataclass(frozen=True)
class _Basis:
    """What a plan was made from. Each part that could reveal a secret is an HMAC."""

    version: str
    record: list[object]
    inputs: dict[str, str]
    hidden_values: str


@dataclass(frozen=True)
class SavedPlan:
    plan: dict[str, Any]
    """The plan as `-o json` prints it."""
    files: list[str]
    environment: str | None
    cloud_only: bool
    take_over: bool
    allow_data_loss: list[str]
    basis: _Basis

    @classmethod
    def of(
        cls, cluster: Cluster, plan: Plan, options: ApplyOptions, files: list[str], env: str | None
    ) -> SavedPlan:
        data, allowed = json.loads(json.dumps(plan.to_data())), list(options.allow_data_loss)
        basis = _basis(cluster, plan)
        return cls(data, files, env, options.cloud_only, options.take_over, allowed, basis)

    @classmethod
    def read(cls, path: Path) -> SavedPlan:
        try:
            plan = json.loads(path.read_bytes())
            saved = plan.pop(_MEMBER)
            _ = plan["cluster"], [_outline(each, frozenset()) for each in plan["changes"]]
            return cls(plan, **saved | {"basis": _Basis(**saved["basis"])})
        except (ValueError, KeyError, TypeError, AttributeError):
            fix = "Write one with `kubewright apply -f FILE --save-plan PLAN`."
            raise KubewrightError(f"{path} is not a saved plan.", fix=fix) from None

    def write(self, path: Path) -> None:
        """Write the plan's own JSON, so that a policy can check this very file."""
        saved = asdict(self)
        content = json.dumps(saved.pop("plan") | {_MEMBER: saved}, indent=2)
        write_atomically(path, f"{content}\n".encode(), 0o644)

    def check(self, cluster: Cluster, plan: Plan) -> None:
        """Raise unless `plan`, which was made under the lock, is the one that was saved."""
        if reasons := list(islice(self._moved(cluster, plan), _MOST_NAMED)):
            title = f"The saved plan for cluster {self.plan['cluster']} is out of date:"
            raise Conflict("\n  ".join([title, *reasons]), fix=_PLAN_AGAIN)

    def _moved(self, cluster: Cluster, plan: Plan) -> Iterator[str]:
        then = self.basis
        if plan.cluster != self.plan["cluster"]:
            yield f"the manifest now describes {plan.cluster}"
        elif then.version != __version__:
            yield f"it was made by Kubewright {then.version}, and this is {__version__}"
        elif then.record != _position(cluster):
            yield "the state store has been written to since"
        elif not _has_key(cluster):
            yield "it was made for another state store"
        elif inputs := _differing(then.inputs, (now := _basis(cluster, plan)).inputs):
            yield from (f"{name} changed" for name in inputs)
        elif plan.unobserved and not self.cloud_only:
            yield plan.unobserved
        else:
            yield from self._other_changes(cluster, plan)
            if not hmac.compare_digest(then.hidden_values, now.hidden_values):
                yield "a hidden value that it compared has changed"

    def _other_changes(self, cluster: Cluster, plan: Plan) -> Iterator[str]:
        services = cluster.manifest.cluster.services
        charts = frozenset(name for name, service in services.items() if service.helm)
        fresh = json.loads(json.dumps(plan.to_data()))["changes"]
        then, now = (
            {_title(each): _outline(each, charts) for each in changes}
            for changes in (self.plan["changes"], fresh)
        )
        for title in _differing(then, now):
            if title not in then:
                yield f"an apply would also {title}"
            elif title not in now:
                yield f"an apply would no longer {title}"
            else:
                fields = _differing(then[title], now[title])
                yield f"what it compared to {title} has changed: {', '.join(fields)}"


def _basis(cluster: Cluster, plan: Plan) -> _Basis:
    def bound(data: object) -> str:
        return cluster.store.key.hmac(json.dumps(data, sort_keys=True, default=str).encode())

    inputs = {
        "the manifest": bound(cluster.manifest.documents()),
        "the versions that the spec resolves to": bound(dict(cluster.status.versions)),
    }
    for name, rendering in (cluster.rendered or {}).items():
        inputs[f"the files or the secrets of service {name}"] = bound(rendering.content_hash)
    return _Basis(
        __version__,
        _position(cluster),
        inputs,
        bound(list(filter(None, map(_hidden, plan.changes)))),
    )


def _hidden(change: Change) -> list[object]:
    return [each.hidden_old for each in change.differences if each.hidden_old is not None]


def _position(cluster: Cluster) -> list[object]:
    record = cluster.record
    return [record.id, record.generation, record.serial] if record else []


def _has_key(cluster: Cluster) -> bool:
    try:
        cluster.store.key.check_available()
    except KeysUnavailable:
        return False
    return True


def _title(change: dict[str, Any]) -> str:
    return f"{change['action']} {change['kind']} {change['name']}"


def _outline(change: dict[str, Any], charts: frozenset[str]) -> dict[str, object]:
    """Return what must not have moved. A chart may render random values: its inputs are bound."""
    sides = ("old",) if change["service"] in charts else ("old", "new")
    fields = {each["field"]: [each[side] for side in sides] for each in change["differences"]}
    return fields | {"its effect": [change["disruption"], change["effect"], change["data_loss"]]}


def _differing(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    return [name for name in first | second if first.get(name) != second.get(name)]
