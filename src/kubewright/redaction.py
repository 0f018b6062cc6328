"""Hide the logins in URLs, wherever text is shown."""

from __future__ import annotations

import re

HIDDEN = "(hidden)"

# A program that takes a URL for a path quotes it with one slash.
_LOGIN = re.compile(r"(https?:/+|://(?=[^\s/@:'\"]*:))[^\s/@'\"]+(?=@)")


def without_logins(text: str) -> str:
    """Hide the login in each URL. In an HTTP one, a lone user name may be a token."""
    return _LOGIN.sub(rf"\1{HIDDEN}", text)
