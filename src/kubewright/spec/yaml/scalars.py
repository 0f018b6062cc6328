"""Unquoted words and numbers, as Helm and kubectl read them: `no` is false, and 0644 is 420."""

import math
import re

_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_FALSE = "n|N|no|No|NO|false|False|FALSE|off|Off|OFF"
_INTEGER = r"[-+]?(0[xX][0-9a-fA-F_]{1,16}|0[oO]?[0-7_]{1,21}|0[bB][01_]{1,63}|[1-9][0-9_]{0,18}|0)"
_FLOAT = r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"
NOT_TEXT = re.compile(rf"({_TRUE}|{_FALSE}|{_INTEGER}|{_FLOAT})\Z")


class Unquoted(str):
    """Text to a field of ours, but a number or a boolean in what we only pass on."""


def typed(text: str) -> bool | int | float | str:
    """Return the value of a text that matches NOT_TEXT."""
    if text[0].isalpha():
        return bool(re.fullmatch(_TRUE, text))
    try:
        if re.fullmatch(_INTEGER, text):
            return int(re.sub(r"^([-+]?)0(?=\d)", r"\g<1>0o", text.replace("_", "")), 0)
        number = float(text)
    except ValueError:
        return str(text)
    if not math.isfinite(number):
        return str(text)
    return int(number) if number.is_integer() and abs(number) < 2**63 else number
