"""Find the git commit that a manifest comes from."""

from __future__ import annotations

import subprocess
from contextlib import suppress
from pathlib import Path

from kubewright.spec.manifest import Manifest


def commit_of(manifest: Manifest) -> str:
    """Return the commit, with -dirty if tracked files differ from it, or nothing."""
    file = Path(manifest.sources["Cluster", manifest.name].file)
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    with suppress(OSError, subprocess.SubprocessError):
        if file.is_file():
            done = subprocess.run(command, cwd=file.parent, capture_output=True, timeout=10)
            return done.stdout.decode().strip()
    return ""
