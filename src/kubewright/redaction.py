"""Hide the logins in URLs, wherever text is shown."""

from __future__ import annotations

import re

HIDDEN = "(hidden)"
ENCRYPTED = "EncryptedInStateStore000"
"""Stands for a secret in the readable part of a record. It is valid base64, too."""

# A program that takes a URL for a path quotes it with one slash.
_LOGIN = re.compile(r"(https?:/+|://(?=[^\s/@:'\"]*:))[^\s/@'\"]+(?=@)")


def without_logins(text: str, mask: str = HIDDEN) -> str:
    """Hide the login in each URL. In an HTTP one, a lone user name may be a token."""
    return _LOGIN.sub(rf"\1{mask}", text)
