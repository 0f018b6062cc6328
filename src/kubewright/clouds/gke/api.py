"""Call Google: GKE through its own client, and Compute Engine and IAM by plain requests."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import Any

import google.auth
import requests
from google.api_core.exceptions import GoogleAPICallError
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.requests import AuthorizedSession, Request
from google.cloud.container_v1 import ClusterManagerClient
from google.cloud.container_v1.services.cluster_manager.transports import (
    ClusterManagerRestTransport,
)

from kubewright.clouds.managed.model import Busy, Operation
from kubewright.errors import KubewrightError, NotFound, TemporaryError
from kubewright.pki.kubeconfig import Credential

# Without the second, a cluster knows a service account by its number, which no binding names.
_SCOPES = [f"https://www.googleapis.com/auth/{n}" for n in ("cloud-platform", "userinfo.email")]
_TIMEOUT = 60
_LOG_IN = (
    "Set GOOGLE_APPLICATION_CREDENTIALS to a file of credentials, or run:\n"
    "  gcloud auth application-default login"
)
_ALLOW = (
    "Check the project's id, that it has the API enabled, and that the account has "
    "roles/container.admin and the other roles that docs/managed-clouds.md lists."
)
# FAILED_PRECONDITION is also the status of much that no waiting would fix.
_CLASH = re.compile("incompatible operation|is currently|fingerprint", re.IGNORECASE)


class Api:
    def __init__(self) -> None:
        with _explained("log in"):
            self._credentials: Any = google.auth.default(_SCOPES)[0]
        host = _endpoint("CONTAINER", "https://container.googleapis.com")
        self._client = ClusterManagerClient(
            transport=ClusterManagerRestTransport(host=host, credentials=self._credentials)
        )
        self._roots = {
            "compute": _endpoint("COMPUTE", "https://compute.googleapis.com/compute/v1"),
            **{
                name: _endpoint(name.upper(), f"https://{name}.googleapis.com") + "/v1"
                for name in ("cloudresourcemanager", "iam")
            },
        }
        self._session: Any = AuthorizedSession(self._credentials)  # type: ignore[no-untyped-call]

    def call(self, method: str, **request: Any) -> Any:
        with _explained(method.replace("_", " ")):
            return getattr(self._client, method)(request, retry=None, timeout=_TIMEOUT)

    def compute(self, path: str, **query: str) -> Any:
        return self.request("compute", "GET", path, **query)

    def request(self, service: str, method: str, path: str, body: Any = None, **query: str) -> Any:
        with _explained(f"read {path}" if method == "GET" else f"{method} {path}"):
            url = f"{self._roots[service]}/{path}"
            answer = self._session.request(method, url, json=body, params=query, timeout=_TIMEOUT)
            answer.raise_for_status()
            return answer.json()

    def start_compute(self, method: str, path: str, body: Any = None, **query: str) -> Operation:
        """Start one of Compute Engine's operations."""
        link = self.request("compute", method, path, body, **query)["selfLink"]

        def pending_reason() -> str | None:
            found = self.compute(link[link.index("projects/") :])
            if errors := [each["message"] for each in found.get("error", {}).get("errors", ())]:
                raise KubewrightError(
                    f"Google failed to {method} {path}: {'; '.join(errors)}",
                    fix="Correct the cause, and run the command again.",
                )
            return None if found["status"] == "DONE" else "it is under way"

        return pending_reason

    def compute_list(self, path: str) -> list[Any]:
        page = self.compute(path)
        found = list(page.get("items", ()))
        while token := page.get("nextPageToken"):
            page = self.compute(path, pageToken=token)
            found += page.get("items", ())
        return found

    def credential(self) -> Credential:
        held = self._credentials
        if not held.valid:
            with _explained("log in"):
                held.refresh(Request())
        return Credential(held.token, expires=held.expiry and held.expiry.replace(tzinfo=UTC))


def _endpoint(service: str, usual: str) -> str:
    return (os.environ.get(f"CLOUDSDK_API_ENDPOINT_OVERRIDES_{service}") or usual).rstrip("/")


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except GoogleAuthError as error:
        if isinstance(error, TransportError) or error.retryable:
            raise TemporaryError("Google does not answer the request for a token") from None
        reason = str(error.args[0] if error.args else error).rstrip(".")
        raise KubewrightError(f"Cannot log in to Google Cloud: {reason}.", fix=_LOG_IN) from None
    except (GoogleAPICallError, requests.RequestException) as error:
        raise _refusal(error.response, what) from None


def _refusal(answer: Any, what: str) -> KubewrightError:
    if answer is None or answer.status_code >= 500:
        status = "no connection" if answer is None else answer.status_code
        return TemporaryError(f"Google does not answer the request to {what} ({status})")
    try:
        said = dict(answer.json()["error"])
    except (ValueError, KeyError, TypeError):
        said = {}
    code, status, words = answer.status_code, said.get("status"), said.get("message", answer.reason)
    text = f"Google refuses to {what}: {words}"
    # Compute Engine throttles with a 403.
    throttled = any(each.get("reason") == "rateLimitExceeded" for each in said.get("errors", ()))
    unready = any(each.get("reason") == "resourceNotReady" for each in said.get("errors", ()))
    # IAM takes a while to tell the other services of a new service account.
    unready = unready or bool(re.search("Service account .* does not exist", words) and code == 400)
    clashes = (
        unready or status == "ABORTED" or (status == "FAILED_PRECONDITION" and _CLASH.search(words))
    )
    if code == 429 or throttled or clashes:
        return Busy(text)
    if code == 404:
        return NotFound(text)
    return KubewrightError(text, fix={401: _LOG_IN, 403: _ALLOW}.get(code, ""))
