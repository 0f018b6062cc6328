"""Directories in the cache that are filled once, by one process, and never seen half full."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from kubewright.directories import cache_directory

COMPLETE = ".complete"
OFFLINE_ADVICE = "To work offline, run `kubewright fetch` first, while connected."


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return the cache's directory `name`, after having `fill` populate it if it is new."""
    directory = cache_directory() / name
    # Filled in place, not renamed into place: conda writes the final path into its binaries.
    marker = directory / COMPLETE
    if not marker.exists():
        from filelock import FileLock

        directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{directory}.lock"):
            if not marker.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                fill(directory)
                # Otherwise a power cut could keep the marker and lose the files' content.
                os.sync()
                marker.touch()
    return directory
