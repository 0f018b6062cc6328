"""The settings that several managed clouds have."""

from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from kubewright.errors import Invalid
from kubewright.spec.model.section import Section, option, required
from kubewright.spec.model.values import Text, describe, matching, to_integer

LogType = Literal["api", "audit", "authenticator", "controllerManager", "scheduler"]
Weekday = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def _to_date(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise Invalid(f"{describe(text)} is not a date", "Write it like 2027-12-24.") from None


Date = Annotated[Text, AfterValidator(_to_date)]
TimeOfDay = Annotated[
    Text, matching(r"([01][0-9]|2[0-3]):[0-5][0-9]", "a time of day", "Write it like 03:00.")
]


class MaintenanceExclusion(Section):
    start: Date = required("The first day without maintenance, in UTC.")
    end: Date = required("The last such day.")


class MaintenanceWindow(Section):
    start: TimeOfDay = required("When it opens, in UTC.")
    hours: Annotated[int, Field(ge=4, le=24), BeforeValidator(to_integer)] = option(
        "How long it stays open.", 4
    )
    days: list[Weekday] = option("The days on which it opens; if empty, every day.", [])
    exclusions: list[MaintenanceExclusion] = option("Dates on which it stays closed.", [])
