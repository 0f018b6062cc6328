"""Open an image archive, or have Docker or Podman save one of its images."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from kubewright.errors import NotFound

_ENGINES = ("docker", "podman")


@contextmanager
def open_archive(source: str) -> Iterator[BinaryIO]:
    """Yield the file of this name or, if there is none, an archive of the image of this name."""
    if Path(source).exists():
        with Path(source).open("rb") as file:
            yield file
        return
    if source.endswith((".tar", ".tar.gz", ".tgz")):
        raise NotFound(f"The file {source} does not exist.")
    reasons = []
    for engine in filter(shutil.which, _ENGINES):
        with tempfile.TemporaryFile() as saved:
            command = [engine, "save", "--", source]
            done = subprocess.run(command, stdout=saved, stderr=subprocess.PIPE, text=True)
            if not done.returncode:
                saved.seek(0)
                yield cast(BinaryIO, saved)
                return
        reasons.append(f"{engine} says: {done.stderr.strip()}")
    raise NotFound(
        f"The file {source} does not exist, and no image of that name was found.",
        fix="\n".join(reasons) or "Loading an image by its name needs docker or podman on PATH.",
    )
