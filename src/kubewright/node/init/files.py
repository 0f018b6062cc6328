"""Install a machine's files."""

from __future__ import annotations

import base64
from pathlib import Path

from kubewright.node.config.machine import (
    Facts,
    MachineConfig,
    fill,
)


def install_files(config: MachineConfig, facts: Facts, root: Path) -> None:
    for file in config.files:
        text = fill(file.content, facts) if file.is_template else file.content
        path = root / file.path.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.touch(0o600)
        path.write_bytes(base64.b64decode(text) if file.is_base64 else text.encode())
        path.chmod(file.mode)
