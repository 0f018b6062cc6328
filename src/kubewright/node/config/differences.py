"""Explain how two machine configurations differ, in a user's terms."""

from __future__ import annotations

from typing import Any

from kubewright.graph.plan import Difference, differences
from kubewright.node.config.machine import MachineConfig


def config_differences(old: MachineConfig, new: MachineConfig) -> list[Difference]:
    if new.daemons and not old.daemons:
        # Only its outline could be read.
        return differences(_describe(old), _describe(new.outline())) or [
            Difference("files and flags", "(hidden)", "(hidden, changed)")
        ]
    found = differences(_describe(old), _describe(new))
    # A file asset may be a secret, so only its path is shown.
    before, after = ({f"file {file.path}": file for file in c.files} for c in (old, new))
    return found + [difference.concealed() for difference in differences(before, after)]


def _describe(config: MachineConfig) -> dict[str, Any]:
    described: dict[str, Any] = {f"{name} version": v for name, v in config.versions.items()}
    described |= {f"label {name}": value for name, value in config.labels.items()}
    described |= {f"certificate {c.name} names": c.names for c in config.certificates if c.names}
    described |= config.settings
    for daemon in config.daemons:
        described[f"daemon {daemon.name}"] = "runs"
        for flag in daemon.command[1:]:
            name, _, value = flag.partition("=")
            if name.startswith("--") and name != "--node-labels":
                key = f"{daemon.name} {name}"
                described[key] = f"{described[key]},{value}" if key in described else value
    return described
