"""Log in to a gs:// or an az:// store as GKE and AKS do, where their extras are installed.

obstore's own code takes neither federated nor impersonated credentials, nor `az login`.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from typing import Any

from kubewright.errors import KubewrightError, TemporaryError

TokenSource = Callable[[], Any]
"""Returns a `token` and when it `expires_at`, as obstore takes them."""

# With one of these, obstore has been told how to log in.
_GOOGLE_SETTINGS = (
    "GOOGLE_SERVICE_ACCOUNT",
    "SERVICE_ACCOUNT",
    "GOOGLE_BEARER",
    "GOOGLE_SKIP_SIGN",
)
_AZURE_SETTINGS = (
    *("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_ACCESS_KEY", "AZURE_STORAGE_MASTER_KEY"),
    *("AZURE_STORAGE_SAS", "AZURE_STORAGE_TOKEN", "AZURE_STORAGE_USE_EMULATOR"),
    *("AZURE_STORAGE_CLIENT", "AZURE_MSI", "AZURE_OBJECT_ID", "AZURE_SKIP_SIGN", "AZURE_USE_"),
)
_RENEWAL_MARGIN = timedelta(minutes=5)


def google_login() -> TokenSource | None:
    if _is_set(_GOOGLE_SETTINGS) or not _is_installed("google.auth", "requests"):
        return None
    import google.auth
    from google.auth.exceptions import GoogleAuthError, TransportError
    from google.auth.transport.requests import Request

    def token() -> tuple[str, datetime]:
        held.refresh(Request())
        return held.token, held.expiry.replace(tzinfo=UTC)

    try:
        # Impersonating a service account takes this scope.
        held: Any = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])[0]
        return _cached(token)
    except TransportError:
        raise TemporaryError("Google does not answer the request for a token") from None
    except GoogleAuthError as error:
        reason = str(error.args[0] if error.args else error).rstrip(".")
        raise KubewrightError(
            f"The state store needs Google credentials: {reason}.",
            fix="Set GOOGLE_APPLICATION_CREDENTIALS to a file of credentials, or run:\n"
            "  gcloud auth application-default login",
        ) from None


def azure_login() -> TokenSource | None:
    if _is_set(_AZURE_SETTINGS) or not _is_installed("azure.identity"):
        return None
    from azure.core.exceptions import AzureError
    from azure.identity import DefaultAzureCredential

    # It would print each failure to log in, which we report as well.
    logging.getLogger("azure.identity").addHandler(logging.NullHandler())

    def token() -> tuple[str, datetime]:
        found = identity.get_token("https://storage.azure.com/.default")
        return found.token, datetime.fromtimestamp(found.expires_on, UTC)

    try:
        identity = DefaultAzureCredential()
        return _cached(token)
    except (AzureError, ValueError) as error:
        raise KubewrightError(
            f"The state store needs Azure credentials: {error}",
            fix="Run `az login`, or set AZURE_STORAGE_ACCOUNT_KEY.",
        ) from None


def _cached(fetch: Callable[[], tuple[str, datetime]]) -> TokenSource:
    """Fetch a token now, so that a login fails with its SDK's explanation, and again when due."""
    token, expires = fetch()

    def source() -> dict[str, object]:
        nonlocal token, expires
        if expires - datetime.now(UTC) < _RENEWAL_MARGIN:
            token, expires = fetch()
        return {"token": token, "expires_at": expires}

    return source


def _is_set(prefixes: tuple[str, ...]) -> bool:
    return any(value and name.startswith(prefixes) for name, value in os.environ.items())


def _is_installed(*modules: str) -> bool:
    # Looking for a module imports its parent, which has to exist.
    return all(find_spec(name.partition(".")[0]) and find_spec(name) for name in modules)
