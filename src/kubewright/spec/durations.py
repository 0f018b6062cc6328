"""Parse durations, written as Go writes them."""

import re
from datetime import timedelta

from kubewright.errors import KubewrightError

_SECONDS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})"
# The longest that Go can hold.
_MAX_SECONDS = 2**63 / 1e9

DURATION = f"0|({_PART})+"


def parse_duration(text: str, *, positive: bool = False) -> timedelta:
    if not re.fullmatch(DURATION, text):
        raise KubewrightError(f"{text!r} is not a duration. Write it like 30s, 10m or 1h30m.")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))
    if seconds > _MAX_SECONDS:
        raise KubewrightError(f"{text} is too long.")
    length = timedelta(seconds=seconds)
    if positive and not length:
        raise KubewrightError("it must be longer than 0.")
    return length
