"""Choose the state store's URL, and normalize it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from kubewright.directories import data_directory
from kubewright.errors import KubewrightError

_BUCKET_SCHEMES = ("s3", "gs", "az")
_FORMS = "Use file:///DIRECTORY, s3://BUCKET, gs://BUCKET or az://CONTAINER."
_BUCKET = re.compile(r"[A-Za-z0-9][-A-Za-z0-9._]*")
_SEGMENT = re.compile(r"[-A-Za-z0-9._=+,@!()]+")


def choose(url: str | None) -> str:
    if url:
        return _normalise(url, "The state store")
    for variable in ("KUBEWRIGHT_STATE", "KOPS_STATE_STORE"):
        if value := os.environ.get(variable):
            return _normalise(value, f"The state store in {variable}")
    return _directory_url(str(data_directory() / "state"))


def _normalise(value: str, subject: str) -> str:
    scheme, separator, rest = value.strip().partition("://")
    if not separator:
        raise KubewrightError(
            f"{subject}, {value!r}, has no scheme.", fix=f"Did you mean {_guess(scheme)}? {_FORMS}"
        )
    scheme = scheme.lower()
    if scheme != "file" and scheme not in _BUCKET_SCHEMES:
        raise KubewrightError(f"{subject} uses {scheme}://, which is not supported.", fix=_FORMS)
    if not rest:
        raise KubewrightError(f"{subject} names nothing after {scheme}://.", fix=_FORMS)
    if scheme == "file":
        return _directory_url(rest)
    # The value is not repeated: what is wrong with it may be a password or a signed query.
    bucket, *segments = rest.split("/")
    prefix = [segment for segment in segments if segment]
    if not _BUCKET.fullmatch(bucket) or not all(
        _SEGMENT.fullmatch(segment) and segment not in (".", "..") for segment in prefix
    ):
        raise KubewrightError(
            f"{subject} is not a bucket's name followed by a plain path.",
            fix=f"Use {scheme}://BUCKET or {scheme}://BUCKET/PREFIX, in letters, digits and "
            "-._=+,@!(). Credentials and options come from the environment.",
        )
    return f"{scheme}://" + "/".join([bucket, *prefix])


def _directory_url(path: str) -> str:
    # Unlike Path.expanduser, this leaves an unknown ~user alone instead of raising.
    return f"file://{Path(os.path.expanduser(path)).resolve()}"  # noqa: PTH111


def _guess(value: str) -> str:
    scheme, colon, rest = value.partition(":")
    if colon and scheme in _BUCKET_SCHEMES:
        return f"{scheme}://{rest.strip('/')}"
    if colon and scheme == "file":
        return _directory_url(rest)
    if value.startswith(("/", ".", "~")) or (value and os.path.isdir(value)):  # noqa: PTH112
        return _directory_url(value)
    return f"s3://{value.strip('/') or 'BUCKET'}"
