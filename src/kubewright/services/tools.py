"""Download Helm and kustomize, and read their error messages."""

from __future__ import annotations

from pathlib import Path

from kubewright.applier.secrets import without_quoted_input
from kubewright.binaries.conda import conda_prefix
from kubewright.events import Listener
from kubewright.redaction import without_logins

PACKAGES = {"helm": ("kubernetes-helm", "4.2.0"), "kustomize": ("kustomize", "5.8.1")}


def binary(name: str, listener: Listener) -> Path:
    return conda_prefix(*PACKAGES[name], listener) / "bin" / name


def complaint(stderr: str) -> str:
    """Return a failed command's message, without its warnings or the input that it quotes."""
    _, found, rest = stderr.partition("Error: ")
    lines = without_quoted_input(without_logins(rest if found else stderr)).splitlines()
    return "\n  ".join(line for line in lines if line.strip() and "--debug" not in line)
