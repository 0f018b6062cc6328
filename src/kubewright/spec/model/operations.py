"""The settings of rolling updates and of backups."""

import math
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from kubewright.errors import Invalid, KubewrightError
from kubewright.registry.features import Feature
from kubewright.spec.durations import parse_duration
from kubewright.spec.model.section import Section, needs, not_yet, option
from kubewright.spec.model.values import Duration, Text, matching, to_integer

Share = Annotated[
    Text,
    matching(
        r"0|[1-9][0-9]{0,8}|(100|[1-9]?[0-9])%",
        "a number of machines or a percentage",
        "Write it like 2 or 25%.",
    ),
]


def _check_interval(text: str) -> str:
    try:
        seconds = parse_duration(text).total_seconds()
    except KubewrightError:
        raise Invalid(f"{text} is too long", "Use 0 to take no scheduled backups.") from None
    if 0 < seconds < 30:
        raise Invalid(f"{text} is too short", "Use 30s or more, or 0 to take no scheduled backups.")
    return text


Interval = Annotated[Duration, AfterValidator(_check_interval)]
Days = Annotated[int, Field(ge=1, le=36500), BeforeValidator(to_integer)]


class RollingUpdate(Section):
    max_surge: Share | None = option(
        "The most extra workers in a group during a roll, like 2 or 25%; if unset, 1."
    )
    max_unavailable: Share | None = option(
        "The most workers of a group that may be unavailable; if unset, 0, or 1 without surge."
    )

    features = needs(Feature.MAX_SURGE, "maxSurge")
    refused = not_yet(
        "drainAndTerminate",
        "a roll always drains and terminates",
        "To leave a group alone, name the others with --instance-group.",
    )

    def over(self, shared: "RollingUpdate") -> "RollingUpdate":
        return RollingUpdate.model_construct(
            max_surge=self.max_surge or shared.max_surge,
            max_unavailable=self.max_unavailable or shared.max_unavailable,
        )

    def limits(self, size: int) -> tuple[int, int]:
        """Return the surge and the shortfall for a group of this size. They are never both 0."""
        surge = math.ceil(_machines(self.max_surge or "1", size))
        unavailable = math.floor(_machines(self.max_unavailable or "0", size))
        return surge, unavailable if surge else max(unavailable, 1)


def is_none(share: str | None) -> bool:
    return share in ("0", "0%")


def _machines(share: str, size: int) -> float:
    return int(share[:-1]) * size / 100 if share.endswith("%") else int(share)


class Backups(Section):
    interval: Interval = option("The time between scheduled backups of etcd; 0 for none.", "15m")
    retention_days: Days = option(
        "The age at which a backup is removed, unless it is the newest.", 90
    )
