"""Open the files at a store's URL. Machines use this too, so it imports no more than it needs."""

from __future__ import annotations

from pathlib import Path

from kubewright.store.blobs import Blobs
from kubewright.store.disk import DiskBlobs


def open_blobs(url: str) -> Blobs:
    if url.startswith("file://"):
        return DiskBlobs(Path(url.removeprefix("file://")))
    from kubewright.store.bucket import BucketBlobs

    return BucketBlobs(url)
