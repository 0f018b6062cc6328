"""Call OVHcloud, through its own client."""

from __future__ import annotations

import os
from typing import Any

import ovh
import requests
from ovh import client, exceptions

from kubewright.clouds.managed.model import Busy
from kubewright.errors import KubewrightError, NotFound, TemporaryError

_LOG_IN = (
    "Set OVH_ENDPOINT (ovh-eu, ovh-ca or ovh-us) and either OVH_CLIENT_ID and OVH_CLIENT_SECRET, "
    "or OVH_APPLICATION_KEY, OVH_APPLICATION_SECRET and OVH_CONSUMER_KEY. Or use ovh.conf."
)


class Api:
    def __init__(self, project: str) -> None:
        self._root = f"/cloud/project/{project}"
        endpoint = os.environ.get("OVH_ENDPOINT", "")
        if "://" in endpoint:
            # The client takes only the names in this table.
            client.ENDPOINTS[endpoint] = endpoint
        try:
            self._client = ovh.Client(timeout=60)
        except exceptions.APIError as error:
            reason = (
                "its endpoint is unset or unknown"
                if isinstance(error, exceptions.InvalidRegion)
                else error
            )
            raise KubewrightError(f"Cannot log in to OVHcloud: {reason}.", fix=_LOG_IN) from None

    def call(self, method: str, path: str, body: Any = None) -> Any:
        try:
            return self._client.call(method, self._root + path, body)
        except (exceptions.APIError, requests.RequestException) as error:
            raise _explained(error, f"{method} {path}") from None

    def find(self, path: str) -> Any:
        """Get a path, and return None if it does not exist."""
        try:
            return self.call("GET", path)
        except NotFound:
            return None


def _explained(error: Exception, what: str) -> KubewrightError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    text = f"OVHcloud refuses {what}: {error.args[0] if error.args else status}"
    if status in (409, 429):
        return Busy(text)
    unreachable = exceptions.HTTPError | exceptions.InvalidResponse | requests.RequestException
    if isinstance(error, unreachable) or (status or 0) >= 500:
        return TemporaryError(f"OVHcloud does not answer {what} ({status or 'no connection'})")
    if status == 404:
        return NotFound(text)
    return KubewrightError(text, fix=_LOG_IN if status in (None, 401, 403) else "")
