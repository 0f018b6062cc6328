"""A plan is data: sorted changes, each marked with what it disrupts."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from difflib import SequenceMatcher
from enum import StrEnum
from typing import Any

_MOST_OBJECTS_SHOWN = 10
_LONGEST_LISTS = 80
"""The most characters in which a list's old and new values are shown side by side."""
WILL_BE_REPLACED = "replaced"
"""The `new` of a difference whose field is a machine, and whose `old` says why it is replaced."""


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    DELETE = "delete"


class Disruption(StrEnum):
    """What a change disrupts, from the mildest to the worst."""

    NOTHING = "nothing"
    RESTARTS_SERVICE = "restarts-service"
    REPLACES_MACHINES = "replaces-machines"
    REMOVES_MACHINES = "removes-machines"
    DESTROYS_DATA = "destroys-data"

    @property
    def phrase(self) -> str:
        special = {"nothing": "disrupts nothing", "restarts-service": "restarts a service"}
        return special.get(self, self.replace("-", " "))


class Risk(StrEnum):
    """What a reviewer should look at first, from the worst to the mildest."""

    DESTROYS_DATA = "destroys-data"
    OPENS_ACCESS = "opens-access"
    REMOVES_MACHINES = "removes-machines"
    REPLACES_MACHINES = "replaces-machines"
    WIDENS_IAM = "widens-iam"

    @property
    def phrase(self) -> str:
        special = {"opens-access": "opens access to the world", "widens-iam": "widens IAM"}
        return special.get(self, self.replace("-", " "))


@dataclass(frozen=True)
class Difference:
    """One field's old and new values. `None` stands for absent."""

    field: str
    old: Any
    new: Any
    hidden_old: Any = dataclasses.field(default=None, compare=False, repr=False)
    """The old value that was concealed. A saved plan binds it, and nothing shows it."""

    def concealed(self) -> Difference:
        old = None if self.old is None else "(hidden)"
        new = None if self.new is None else "(hidden, changed)" if old else "(hidden)"
        return replace(self, old=old, new=new, hidden_old=self.hidden_old or self.old)


@dataclass(frozen=True)
class DataLoss:
    """An object whose data a change destroys. An apply needs the user to allow it by name."""

    name: str
    """KIND/NAMESPACE/NAME, or KIND/NAME, as `--allow-data-loss` takes it."""
    reason: str
    """Continues a sentence that starts with the name."""
    claims: tuple[str, ...] = ()
    """The PersistentVolumeClaims and PersistentVolumes that go with it."""
    objects: tuple[str, ...] = ()
    """The other objects that go with a Namespace or a CRD."""

    def lines(self) -> list[str]:
        shown = [*self.claims, *self.objects[:_MOST_OBJECTS_SHOWN]]
        if more := self.objects[_MOST_OBJECTS_SHOWN:]:
            shown.append(f"{len(more)} more")
        return [f"{self.name} {self.reason}", *(f"  also deletes {each}" for each in shown)]


@dataclass(frozen=True)
class Change:
    action: Action
    kind: str
    name: str
    differences: tuple[Difference, ...] = ()
    disruption: Disruption = Disruption.NOTHING
    # One phrase for a person, such as "replaces 3 machines of group nodes".
    effect: str = ""
    service: str = ""
    data_loss: DataLoss | None = None
    group: str = field(default="", compare=False)
    """The instance group whose machines the resource launches, if any."""
    exposure: Risk | None = field(default=None, compare=False, repr=False)
    """Whether it opens access, or widens IAM permissions."""

    @property
    def risks(self) -> list[Risk]:
        return [each for each in Risk if each.value in (self.disruption, self.exposure)]

    @property
    def heading(self) -> str:
        disruptive = self.disruption is not Disruption.NOTHING
        effect = self.effect or (self.disruption.phrase if disruptive else "")
        owner = f" of service {self.service}" if self.service else ""
        return f"{self.action} {self.kind} {self.name}{owner}" + (f" ({effect})" if effect else "")

    @property
    def replaces_machines(self) -> bool:
        """Whether it is a self-managed group's roll."""
        in_place = self.disruption is Disruption.RESTARTS_SERVICE
        return self.kind == "Machines" and (self.action is Action.REPLACE or in_place)

    def losing(self, loss: DataLoss | None) -> Change:
        """Return the change, marked as destroying this data if there is any."""
        if loss is None:
            return self
        effect = f"destroys data: {self.effect}" if self.effect else ""
        return replace(self, disruption=Disruption.DESTROYS_DATA, effect=effect, data_loss=loss)

    def details(self) -> list[str]:
        lines = [line for each in self.differences for line in self._describe(each)]
        lines += self.data_loss.lines() if self.data_loss else []
        return [f"    {line}" for line in lines]

    def to_data(self) -> dict[str, Any]:
        return {
            key: value for key, value in vars(self).items() if key not in ("group", "exposure")
        } | {
            "risks": self.risks,
            "differences": [_plain(each) for each in self.differences],
            "data_loss": asdict(self.data_loss) if self.data_loss else None,
        }

    def _describe(self, difference: Difference) -> list[str]:
        old, new = difference.old, difference.new
        if self.replaces_machines and new == WILL_BE_REPLACED:
            verb = "replaced" if self.action is Action.REPLACE else "restarted"
            return [f"{difference.field} will be {verb}: {old}"]
        values = self._values(difference)
        if isinstance(old, list) and isinstance(new, list) and len(values) > _LONGEST_LISTS:
            return [f"{difference.field}:", *_by_element(old, new)]
        return [f"{difference.field}: {values}"]

    def _values(self, difference: Difference) -> str:
        # A cluster gets its id when it is first stored.
        if difference.new == "" and difference.field.endswith("cluster-id"):
            return "(known after apply)"
        if self.action is Action.CREATE and difference.old is None:
            return _shown(difference.new)
        if self.action is Action.DELETE and difference.new is None:
            return _shown(difference.old)
        return f"{_shown(difference.old)} -> {_shown(difference.new)}"


def _by_element(old: list[Any], new: list[Any]) -> Iterator[str]:
    """Yield the elements that go and come, and count those between them that stay."""
    before, after = list(map(_shown, old)), list(map(_shown, new))
    for kind, first, last, start, end in SequenceMatcher(None, before, after, False).get_opcodes():
        if kind == "equal":
            yield f"    ({last - first} unchanged)"
        else:
            yield from (f"  - {each}" for each in before[first:last])
            yield from (f"  + {each}" for each in after[start:end])


def _plain(difference: Difference) -> Any:
    shown = {"field": difference.field, "old": difference.old, "new": difference.new}
    return json.loads(json.dumps(shown, default=str))


def _shown(value: object) -> str:
    """Return a value as JSON, which keeps `false`, `""` and `"1"` apart, and escapes control
    characters.
    """
    return "(unset)" if value is None else json.dumps(value, ensure_ascii=False, default=str)


@dataclass(frozen=True)
class Plan:
    cluster: str
    changes: tuple[Change, ...]
    warnings: tuple[str, ...] = ()
    unobserved: str = ""
    """What could not be compared, and why. It is among the warnings too."""
    deferred: tuple[Change, ...] = ()
    """Those of `changes` that an apply with the same options leaves for later."""
    not_compared: tuple[str, ...] = ()
    """The secret values that a read-only preview could not compare, which is no error."""

    @property
    def data_losses(self) -> list[DataLoss]:
        """Return what an apply of this plan destroys only if `allow_data_loss` names it."""
        return list(dict.fromkeys(each.data_loss for each in self.changes if each.data_loss))

    def to_data(self) -> dict[str, Any]:
        return {
            "cluster": self.cluster,
            "changes": [change.to_data() for change in self.changes],
            "warnings": list(self.warnings),
            "unobserved": self.unobserved,
        } | ({"not_compared": list(self.not_compared)} if self.not_compared else {})


def in_order(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: (change.kind, change.name, change.action))


def differences(
    old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = ""
) -> list[Difference]:
    """Return the fields that differ, by name. Maps are compared key by key, at every depth."""
    found: list[Difference] = []
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name), new.get(name)
        if all(value is None or isinstance(value, Mapping) for value in (before, after)):
            found += differences(before or {}, after or {}, f"{prefix}{name}.")
        elif before != after:
            found.append(Difference(prefix + name, before, after))
    return found
