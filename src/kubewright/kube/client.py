"""Call the Kubernetes API over HTTPS, with objects as plain dictionaries."""

from __future__ import annotations

import json
import ssl
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from kubewright.clock import Clock
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.kube.proxy import connection_pool

Object = dict[str, Any]

FIELD_MANAGER = "kubewright"
CONNECTIONS = 8
_PAGE_SIZE = 500
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_WATCH_SECONDS = 300
# How often, and for how many seconds in all, one request obeys Retry-After.
_MOST_RETRIES, _LONGEST_WAIT = 10, 60


class ApiError(KubewrightError):
    """The API server's refusal. `details` is that of its Status object."""

    def __init__(self, message: str, code: int, details: Mapping[str, Any]) -> None:
        super().__init__(message)
        self.code = code
        self.details = details


class ApiBusy(ApiError, TemporaryError):
    """A conflict, a rate limit, a disruption budget or a server's failure."""


class Untrusted(KubewrightError):
    """The server's certificate has expired, or is not signed by this cluster's CA."""


def trusting(ca: str, purpose: ssl.Purpose = ssl.Purpose.SERVER_AUTH) -> ssl.SSLContext:
    """Return a TLS context that trusts these CAs alone, and verifies alike on every Python."""
    context = ssl.create_default_context(purpose, cadata=ca)
    # Python 3.13 sets this, which rejects the CAs of older EKS clusters: they have no key
    # identifiers.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def tls_context(ca: str, certificate: str, key: str) -> ssl.SSLContext:
    context = trusting(ca)
    if not certificate:
        return context
    # The ssl module loads a client's key from a file only.
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(certificate + key)
        file.flush()
        context.load_cert_chain(file.name)
    return context


class Client:
    def __init__(
        self,
        server: str,
        tls: ssl.SSLContext,
        token: Callable[[], str] = str,
        clock: Clock | None = None,
        title: str = "",
    ) -> None:
        """`title` is what messages call the server, if its URL would mean nothing to a user."""
        self.server, self._title = server, title or server
        self._tls, self._token, self._clock = tls, token, clock or Clock()
        self._pool = connection_pool(server, tls, CONNECTIONS)
        self._kinds: dict[tuple[str, str], Object] = {}

    def get(self, path: str) -> Object | None:
        try:
            return self._call("GET", path)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    def text(self, path: str) -> str:
        """Return what is no object, such as a pod's log."""
        return self._send("GET", path, accept="*/*").data.decode(errors="replace")

    def find(self, path: str, **selectors: str) -> list[Object]:
        return self._list(path, selectors)[0]

    def find_metadata(self, path: str, **selectors: str) -> list[Object]:
        return [each["metadata"] for each in self._list(path, selectors, _METADATA_ONLY)[0]]

    def create(self, path: str, body: Object) -> Object:
        return self._call("POST", path, body)

    def patch(self, path: str, body: Object) -> Object:
        return self._call("PATCH", path, body, "application/merge-patch+json")

    def apply(self, body: Object, *, manager: str = FIELD_MANAGER, dry_run: bool = False) -> Object:
        """Apply an object server-side, taking over any field that someone else changed."""
        path = f"{self.path_of(body)}?fieldManager={manager}&force=true"
        if dry_run:
            path += "&dryRun=All"
        return self._call("PATCH", path, body, "application/apply-patch+yaml")

    def delete(self, path: str, options: Object | None = None) -> None:
        try:
            self._call("DELETE", path, options)
        except ApiError as error:
            if error.code != 404:
                raise

    def discard(self, live: Object) -> None:
        """Delete this very object and what it owns, but not a later one of its name."""
        only = {"uid": live["metadata"]["uid"]}
        try:
            self.delete(
                self.path_of(live), {"propagationPolicy": "Background", "preconditions": only}
            )
        except ApiError as error:
            if error.code != 409:
                raise

    def metrics(self) -> str:
        """Return /metrics, read on a new connection so that a load balancer may choose another
        server.
        """
        other = type(self)(self.server, self._tls, self._token, self._clock, self._title)
        return other._send("GET", "/metrics").data.decode()

    def follow(self, path: str) -> Iterator[Object]:
        """Yield every object at `path`, then each change, until the server ends the watch."""
        objects, version = self._list(path, {})
        yield from objects
        yield from (body for kind, body in self._watch(path, version) if kind != "DELETED")

    def mirror(self, path: str) -> Iterator[list[Object]]:
        """Yield all the objects at `path`, again after each change, until the watch ends."""
        objects, version = self._list(path, {})
        by_uid = {each["metadata"]["uid"]: each for each in objects}
        yield objects
        for kind, body in self._watch(path, version):
            by_uid[body["metadata"]["uid"]] = body
            if kind == "DELETED":
                del by_uid[body["metadata"]["uid"]]
            yield list(by_uid.values())

    def _watch(self, path: str, version: str) -> Iterator[tuple[str, Object]]:
        query = urlencode(
            {"watch": 1, "resourceVersion": version, "timeoutSeconds": _WATCH_SECONDS}
        )
        response = self._send("GET", f"{path}?{query}", watch=True)
        try:
            for line in response:
                event = json.loads(line)
                if event["type"] in ("ADDED", "MODIFIED", "DELETED"):
                    yield event["type"], event["object"]
        except urllib3.exceptions.HTTPError as error:
            raise TemporaryError(f"the watch of {path} broke off") from error
        finally:
            response.close()

    def served(self, version: str, kind: str) -> Object | None:
        """Return what discovery says of a kind.

        One that is missing is asked for again, as it may come.
        """
        if (version, kind) not in self._kinds:
            self.resources(version)
        return self._kinds.get((version, kind))

    def resources(self, version: str) -> list[Object]:
        """Return what discovery says of each kind in an API version, without subresources."""
        listed = (self.get(_base(version)) or {}).get("resources", ())
        found = [each for each in listed if "/" not in each["name"]]
        self._kinds.update({(version, each["kind"]): each for each in found})
        return found

    def api_versions(self) -> list[str]:
        """Return every API version that is served. In each group, the preferred one is first."""
        groups = (self.get("/apis") or {}).get("groups", ())
        return ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]

    def version_of(self, group: str, kind: str) -> str | None:
        listed = (self.get(f"/apis/{group}") or {}).get("versions", ()) if group else ()
        versions = [each["groupVersion"] for each in listed] if group else ["v1"]
        return next((version for version in versions if self.served(version, kind)), None)

    def collection_of(self, version: str, kind: str, namespace: str = "") -> str:
        if (served := self.served(version, kind)) is None:
            raise ApiError(f"The cluster serves no {kind} in {version}", 404, {})
        is_namespaced = namespace and served["namespaced"]
        inside = f"/namespaces/{quote(namespace, safe='')}" if is_namespaced else ""
        return f"{_base(version)}{inside}/{served['name']}"

    def path_of(self, body: Object) -> str:
        metadata = body["metadata"]
        namespace = metadata.get("namespace", "default")
        collection = self.collection_of(body["apiVersion"], body["kind"], namespace)
        return f"{collection}/{quote(metadata['name'], safe=':')}"

    def _list(
        self, path: str, selectors: Mapping[str, str], accept: str = "application/json"
    ) -> tuple[list[Object], str]:
        objects: list[Object] = []
        query = {**selectors, "limit": str(_PAGE_SIZE)}
        while True:
            try:
                page = self._send("GET", f"{path}?{urlencode(query)}", accept=accept).json()
            except ApiError as error:
                if error.code != 410 or "continue" not in query:
                    raise
                # The continue token has expired. A list without pages cannot expire again.
                objects, query = [], dict(selectors)
                continue
            objects += page["items"] or ()
            if not page["metadata"].get("continue"):
                return objects, page["metadata"]["resourceVersion"]
            query["continue"] = page["metadata"]["continue"]

    def _call(
        self, method: str, path: str, body: Object | None = None, form: str = "application/json"
    ) -> Object:
        result: Object = self._send(method, path, body, form).json()
        return result

    def _send(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        form: str = "application/json",
        *,
        watch: bool = False,
        accept: str = "application/json",
    ) -> urllib3.BaseHTTPResponse:
        """Send a request, and repeat it when the server says so with Retry-After."""
        # A disruption budget refuses an eviction in the same way, which a drain must report.
        retries = 0 if method == "POST" and path.endswith("/eviction") else _MOST_RETRIES
        waited = 0
        while (response := self._request(method, path, body, form, watch, accept)).status >= 400:
            refusal, pause = _refusal(response), _retry_after(response)
            if pause is None or not retries or waited + pause > _LONGEST_WAIT:
                raise refusal
            self._clock.sleep(pause)
            retries, waited = retries - 1, waited + pause
        return response

    def _request(
        self, method: str, path: str, body: Object | None, form: str, watch: bool, accept: str
    ) -> urllib3.BaseHTTPResponse:
        bearer = {"Authorization": f"Bearer {token}"} if (token := self._token()) else {}
        try:
            return self._pool.request(
                method,
                path,
                body=None if body is None else json.dumps(body, ensure_ascii=False).encode(),
                headers={
                    "Content-Type": form,
                    "Accept": accept,
                    "User-Agent": FIELD_MANAGER,
                    **bearer,
                },
                timeout=urllib3.Timeout(connect=5, read=_WATCH_SECONDS + 30 if watch else 30),
                preload_content=not watch,
            )
        except urllib3.exceptions.HTTPError as error:
            if error.args and isinstance(error.args[0], ssl.SSLCertVerificationError):
                raise Untrusted(
                    f"{self._title} has no valid certificate of this cluster: "
                    f"{error.args[0].verify_message}"
                ) from error
            message = f"the API at {self._title} does not answer"
            if proxy := self._pool.proxy:
                message += f" through the proxy {proxy.netloc}"
            if isinstance(error, urllib3.exceptions.ProxyError):
                message += f" ({error.original_error})"
            raise TemporaryError(message) from error


def _base(version: str) -> str:
    return f"/apis/{quote(version)}" if "/" in version else f"/api/{quote(version)}"


def _retry_after(response: urllib3.BaseHTTPResponse) -> int | None:
    seconds = response.headers.get("Retry-After", "")
    is_busy = response.status == 429 or response.status >= 500
    return int(seconds) if is_busy and seconds.isdecimal() else None


def _refusal(response: urllib3.BaseHTTPResponse) -> ApiError:
    status: Object = {}
    # Health checks and proxies answer in plain text.
    with suppress(ValueError):
        status = response.json()
    message = status.get("message") or f"the API answered {response.status} {response.reason}"
    # An applied object that does not fit its schema is answered with 500 too.
    busy = response.status in (409, 429) or response.status >= 500
    kind = ApiBusy if busy and "failed to create typed" not in message else ApiError
    return kind(message, response.status, status.get("details") or {})
