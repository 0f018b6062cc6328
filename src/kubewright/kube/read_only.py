"""A client for previews that hold a read-only identity, and make do with what it may see."""

from __future__ import annotations

from typing import Any

import urllib3

from kubewright.errors import TemporaryError
from kubewright.kube.client import ApiError, Client


class Denied(ApiError, TemporaryError):
    """The identity may not read this. A plan then says that it was not compared."""


class ReadOnlyClient(Client):
    @classmethod
    def of(cls, client: Client) -> ReadOnlyClient:
        return cls(client.server, client._tls, client._token, client._clock)

    def _send(self, method: str, path: str, *more: Any, **options: Any) -> urllib3.BaseHTTPResponse:
        # A server-side dry run needs the permission to write, too.
        if method != "GET":
            raise Denied("a read-only preview sends nothing but GET", 403, {})
        try:
            return super()._send(method, path, *more, **options)
        except ApiError as error:
            if error.code == 401:
                raise Denied("its login has expired or was revoked", 401, {}) from None
            if error.code == 403:
                raise Denied(error.message, 403, error.details) from None
            raise
