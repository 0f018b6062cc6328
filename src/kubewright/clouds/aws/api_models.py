"""Cache botocore's API models without their documentation, so that they load sooner."""

from __future__ import annotations

import hashlib
import marshal
import sys
from contextlib import suppress
from typing import Any

import botocore
from botocore.loaders import JSONFileLoader

from kubewright.clock import Clock
from kubewright.clouds.aws.api import Aws
from kubewright.directories import cache_directory
from kubewright.files import write_atomically
from kubewright.store.aws_login import new_session


def connect(region: str, clock: Clock) -> Aws:
    """Return a client that loads API models through the cache. The agent has none, so cannot."""
    return Aws(region, clock, _session_with_cache)


def _session_with_cache() -> Any:
    session = new_session()
    session.get_component("data_loader").file_loader = _CachingFileLoader()
    return session


class _CachingFileLoader(JSONFileLoader):  # type: ignore[misc]
    def load_file(self, file_path: str) -> Any:
        # The SDK asks for files that do not exist, and users can add their own.
        if not file_path.startswith(botocore.BOTOCORE_ROOT) or not self.exists(file_path):
            return super().load_file(file_path)
        key = f"{file_path} {botocore.__version__} {sys.version}"
        kept = cache_directory() / "aws" / hashlib.sha256(key.encode()).hexdigest()[:32]
        with suppress(OSError, EOFError, ValueError, TypeError):
            return marshal.loads(kept.read_bytes())
        found = _without_prose(super().load_file(file_path))
        with suppress(OSError):
            write_atomically(kept, marshal.dumps(found))
        return found


def _without_prose(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: "" if key == "documentation" and isinstance(item, str) else _without_prose(item)
            for key, item in value.items()
        }
    return list(map(_without_prose, value)) if isinstance(value, list) else value
