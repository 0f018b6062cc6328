"""Keep what machines use of the cache in the cluster's directory, so the cache can be emptied."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from kubewright.binaries.cache import COMPLETE, cached
from kubewright.clouds.local.home import Home
from kubewright.directories import cache_directory


def kept_binaries(home: Home, files: Iterable[Path]) -> Path:
    """Return the directory to mount in the cache's place. It has each entry that holds a file."""
    cache = cache_directory().resolve()
    # Only its owner can empty a cache, or make a hard link to its files.
    if cache.stat().st_uid != os.geteuid():
        return cache
    inside = (each.resolve() for each in files if each.resolve().is_relative_to(cache))
    for entry in sorted({Path(*each.relative_to(cache).parts[:2]) for each in inside}):
        if not (kept := home.binaries / entry).exists():
            shutil.rmtree(draft := kept.with_name(f".{kept.name}"), ignore_errors=True)
            shutil.copytree(cache / entry, draft, symlinks=True, copy_function=_link)
            draft.rename(kept)
    return home.binaries


def refill_cache(home: Home) -> None:
    """Put back what an emptied cache has lost. The host may no longer offer a pinned version."""

    def copy(kept: Path, directory: Path) -> None:
        unmarked = shutil.ignore_patterns(COMPLETE)
        shutil.copytree(kept, directory, True, unmarked, _link, dirs_exist_ok=True)

    for kept in home.binaries.glob("*/[!.]*"):
        cached(str(kept.relative_to(home.binaries)), partial(copy, kept))


def _link(source: str, target: str) -> None:
    # Between two file systems there is no way but to copy.
    with suppress(OSError):
        os.link(source, target)
        return
    shutil.copy2(source, target)
