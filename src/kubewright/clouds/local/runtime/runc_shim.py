"""Wrap runc on a host that lacks subordinate ids or a cgroup, and take those out of its input."""

from __future__ import annotations

import itertools
import json
import os
import sys
from pathlib import Path
from typing import Any

ONE_ID, NO_CGROUP = "one-id", "no-cgroup"
_ROOT = {"uid": 0, "gid": 0}


def as_root(container: dict[str, Any]) -> dict[str, Any]:
    container["process"]["user"] = _ROOT
    for mount in container.get("mounts", ()):
        mount["options"] = [
            each for each in mount.get("options", ()) if not each.startswith("gid=")
        ]
    return container


def without_cgroup(container: dict[str, Any]) -> dict[str, Any]:
    """Do what containerd's `disable_cgroup` did, until version 2 dropped it."""
    for key in ("cgroupsPath", "resources"):
        container["linux"].pop(key, None)
    return container


def main(limits: str, runc: str, *arguments: str) -> None:
    following = dict(itertools.pairwise(arguments))
    if "--bundle" in following:
        path = Path(following["--bundle"], "config.json")
        container = json.loads(path.read_bytes())
        container = as_root(container) if ONE_ID in limits else container
        path.write_text(json.dumps(without_cgroup(container) if NO_CGROUP in limits else container))
    if "--process" in following and ONE_ID in limits:
        path = Path(following["--process"])
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"user": _ROOT}))
    os.execv(runc, [runc, *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
