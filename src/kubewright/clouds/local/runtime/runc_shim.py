"""Wrap runc where only one id is mapped, and take every other id out of its input."""

from __future__ import annotations

import itertools
import json
import os
import sys
from pathlib import Path
from typing import Any

_ROOT = {"uid": 0, "gid": 0}


def as_root(container: dict[str, Any]) -> dict[str, Any]:
    container["process"]["user"] = _ROOT
    for mount in container.get("mounts", ()):
        mount["options"] = [
            each for each in mount.get("options", ()) if not each.startswith("gid=")
        ]
    return container


def main(runc: str, *arguments: str) -> None:
    following = dict(itertools.pairwise(arguments))
    if "--bundle" in following:
        path = Path(following["--bundle"], "config.json")
        path.write_text(json.dumps(as_root(json.loads(path.read_bytes()))))
    if "--process" in following:
        path = Path(following["--process"])
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"user": _ROOT}))
    os.execv(runc, [runc, *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
