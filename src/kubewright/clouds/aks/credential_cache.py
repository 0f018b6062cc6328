"""Keep a cluster's client certificate for a few minutes.

kubectl asks for it before each call, and AKS lets a whole subscription ask about once a second.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from kubewright.directories import cache_directory
from kubewright.files import write_atomically
from kubewright.pki.kubeconfig import Credential

_LIFETIME = timedelta(minutes=5)


def cached(cloud_id: str, now: datetime, fetch: Callable[[], Credential]) -> Credential:
    if not cloud_id:
        return fetch()
    with suppress(OSError, ValueError):
        fetched, certificate, key = json.loads(_file(cloud_id).read_bytes())
        if timedelta() <= now - datetime.fromisoformat(fetched) < _LIFETIME:
            return Credential(certificate=certificate, key=key)
    # A token comes from Entra ID, which has no such limit.
    if (found := fetch()).certificate:
        with suppress(OSError):
            content = json.dumps([now.isoformat(), found.certificate, found.key])
            write_atomically(_file(cloud_id), content.encode())
    return found


def forget(cloud_id: str) -> None:
    with suppress(OSError):
        _file(cloud_id).unlink()


def _file(cloud_id: str) -> Path:
    return cache_directory() / "aks" / hashlib.sha256(cloud_id.encode()).hexdigest()[:32]
