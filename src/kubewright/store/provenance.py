"""Who stored a generation of a cluster's spec, when, and from which commit."""

from __future__ import annotations

import getpass
import os
from dataclasses import dataclass

# In CI, the account that runs the job says nothing of who started it.
_ACTORS = ("GITHUB_ACTOR", "GITLAB_USER_LOGIN")


@dataclass(frozen=True)
class Provenance:
    time: str = ""
    author: str = ""
    commit: str = ""
    note: str = ""


def current_user() -> str:
    if actor := next(filter(None, map(os.environ.get, _ACTORS)), None):
        return actor
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # Containers often run as a user that has no name.
        return f"uid {os.getuid()}"
