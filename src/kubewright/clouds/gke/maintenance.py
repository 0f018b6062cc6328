"""Convert between maintenanceWindow and GKE's maintenance policy, in the JSON form of its API."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from typing import Any, get_args

from kubewright.clouds.managed.settings import at, truthy
from kubewright.spec.model.managed.shared import Weekday

Raw = dict[str, Any]
_DAYS = {name[:2].upper(): name for name in get_args(Weekday)}
_OURS = "kubewright-"
"""What the names of our exclusions start with. Any other is left as it is."""


def window_in(policy: Raw) -> Raw | None:
    """Return the policy as the field, or None if it has no window that the field can say."""
    recurring = at(policy, "window.recurringWindow")
    found: Raw = {"start": at(policy, "window.dailyMaintenanceWindow.startTime")}
    if recurring:
        start, end = (
            datetime.fromisoformat(recurring["window"][k]) for k in ("startTime", "endTime")
        )
        rule = re.fullmatch("FREQ=(DAILY|WEEKLY;BYDAY=([A-Z,]+))", recurring["recurrence"])
        if not rule or (hours := (end - start) / timedelta(hours=1)) not in range(4, 25):
            return None
        days = [name for code, name in _DAYS.items() if code in (rule[2] or "").split(",")]
        found = {"start": f"{start:%H:%M}", "hours": int(hours), "days": days}
    found["exclusions"] = [
        {"start": each["startTime"][:10], "end": each["endTime"][:10]}
        for name, each in sorted((at(policy, "window.maintenanceExclusions") or {}).items())
        if name.startswith(_OURS)
    ]
    return truthy(found) if found["start"] else None


def policy(window: Raw, present: Raw) -> Raw:
    """Return the whole policy, with the exclusions of `present` that are not ours."""
    exclusions = (at(present, "window.maintenanceExclusions") or {}).items()
    kept = {name: each for name, each in exclusions if not name.startswith(_OURS)}
    for each in window.get("exclusions", ()):
        times = {"startTime": f"{each['start']}T00:00:00Z", "endTime": f"{each['end']}T23:59:59Z"}
        kept[f"{_OURS}{each['start']}-{each['end']}"] = times
    found: Raw = truthy({"maintenanceExclusions": kept})
    days, hours = window.get("days", ()), window.get("hours", 4)
    if window and not days and hours == 4:
        found["dailyMaintenanceWindow"] = {"startTime": window["start"]}
    elif window:
        # The date only says from when on it recurs.
        start = datetime.fromisoformat(f"2024-01-01T{window['start']}")
        ends = {"startTime": start, "endTime": start + timedelta(hours=hours)}
        codes = ",".join(code for code, name in _DAYS.items() if name in days)
        found["recurringWindow"] = {
            "window": {key: f"{time.isoformat()}Z" for key, time in ends.items()},
            "recurrence": f"FREQ=WEEKLY;BYDAY={codes}" if days else "FREQ=DAILY",
        }
    return present | {"window": found}
