"""The directories in which Kubewright keeps the current user's cache and data."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs


def data_directory() -> Path:
    return platformdirs.user_data_path("kubewright")


def cache_directory() -> Path:
    chosen = os.environ.get("KUBEWRIGHT_CACHE")
    return (
        Path(chosen).expanduser().resolve()
        if chosen
        else platformdirs.user_cache_path("kubewright")
    )
