"""Explain what went wrong with a bucket, in words that are safe to show.

obstore's messages quote the request and the server's answer, which can hold a session token or a
signed query. Only the status, the error's code and the host are taken from them.
"""

from __future__ import annotations

import re

from obstore.exceptions import PermissionDeniedError, UnauthenticatedError

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.store.blobs import NoBucket

_MISSING = ("NoSuchBucket", "ContainerNotFound")
_WRONG_REGION = ("AuthorizationHeaderMalformed", "IllegalLocationConstraintException")
_BAD_TOKEN = ("ExpiredToken", "InvalidToken")
_CREDENTIALS = {
    "s3": "S3_ACCESS_KEY_ID, AWS_ACCESS_KEY_ID or AWS_PROFILE",
    "gs": "GOOGLE_APPLICATION_CREDENTIALS",
    "az": "AZURE_STORAGE_ACCOUNT_NAME and its key or login",
}


def is_missing_bucket(error: Exception) -> bool:
    return _part(r"<Code>(\w+)</Code>", error) in _MISSING


def is_wrong_region(error: Exception) -> bool:
    redirected = "redirect without LOCATION" in str(error)
    return redirected or _part(r"<Code>(\w+)</Code>", error) in _WRONG_REGION


def explain(error: Exception, url: str) -> KubewrightError:
    scheme = url.partition(":")[0]
    code = _part(r"<Code>(\w+)</Code>", error)
    status = _part(r"status code: (\d{3})", error)
    answer = " ".join(filter(None, (status, code)))
    if code in _MISSING:
        return NoBucket(
            f"The bucket of the state store {url} does not exist.",
            fix="Check its name, or create it with versioning on and public access off.",
        )
    if is_wrong_region(error):
        region = _part(r"<Region>([-\w]+)</Region>", error)
        return KubewrightError(
            f"The bucket of the state store {url} is in another region.",
            fix=f"Set S3_REGION or AWS_REGION to {region or 'the region of the bucket'}.",
        )
    denied = isinstance(error, PermissionDeniedError | UnauthenticatedError)
    if denied or status in ("401", "403") or code in _BAD_TOKEN:
        return KubewrightError(
            f"Access to the state store {url} was denied ({answer or 'no reason given'}).",
            fix=f"Check the credentials ({_CREDENTIALS[scheme]}), "
            "and that they may list, read, write and delete there.",
        )
    if status == "501":
        return KubewrightError(
            f"The server of the state store {url} lacks a feature ({answer}).",
            fix="Use one that supports conditional writes (If-Match and If-None-Match).",
        )
    if status in ("408", "429") or status.startswith("5"):
        return TemporaryError(f"The state store {url} is failing ({answer}).", fix="Try again.")
    if status:
        return KubewrightError(f"The state store {url} refused a request ({answer}).")
    host = _part(r"Error performing .*?https?://(?:[^/\s]*@)?([^/?\s]+)", error)
    return TemporaryError(
        f"Cannot reach the state store {url}: no usable answer from {host or 'its server'}.",
        fix="Check the network, any endpoint that the environment sets (such as S3_ENDPOINT), "
        f"and that credentials are set ({_CREDENTIALS[scheme]}).",
    )


def _part(pattern: str, error: Exception) -> str:
    found = re.search(pattern, str(error))
    return found[1] if found else ""
