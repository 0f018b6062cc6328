"""What the managed clouds' fakes share, and what the contract in tests/clouds/managed asks."""

import json
import re
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

VERSIONS, DEFAULT_VERSION = ("1.31", "1.32", "1.33", "1.34"), "1.32"
CA_CERTIFICATE = "-----BEGIN CERTIFICATE-----\nc3RhbmQtaW4=\n-----END CERTIFICATE-----\n"


def marks_in(code):
    """Return the tag, label or annotation with which generated code marks its cluster."""
    return dict(re.findall(r'"(kubewright[-/]cluster-id)" += "(.+)"', code))


class Refusal(Exception):
    """Raised with a status, and a body in the cloud's own form."""


@dataclass
class Request:
    method: str
    target: str
    headers: object
    text: str

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return {key: values[0] for key, values in parse_qs(urlsplit(self.target).query).items()}

    @property
    def body(self):
        return json.loads(self.text) if self.text else None


class StandIn:
    """Time passes by requests: an operation ends some requests after it began.

    `history` gets ("create cluster" | "delete cluster", name), ("upgrade", "1.33"),
    and ("create pool" | "pool ready" | "upgrade pool" | "delete pool", name).
    """

    cloud: str
    place: dict
    """The fields of a Cluster that say where it is."""
    import_flags: str
    machine_types: tuple
    """Two that it offers."""
    environment: dict
    credential_variables: tuple
    """Those of the environment without which there are no credentials."""
    failure_text: str
    """What the cloud says of what `fails_next_pool` or `fails_next_cluster` has made fail."""
    latency = 6

    def __init__(self, tls=None):
        self.history, self.writes, self.faults = [], [], []
        self.throttled = 0
        """How many of the next requests are refused for their rate."""
        self.fails_next_pool = self.fails_next_cluster = False
        self.on_write = lambda request: None
        """Called once a write has taken effect, before it is answered."""
        self.api = ("https://127.0.0.1:1", CA_CERTIFICATE)
        self.mutex, self._pending = threading.RLock(), []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def answer(self, request):
        """A body, or (status, body, headers). Raises Refusal."""
        raise NotImplementedError

    def too_many(self):
        """The Refusal of a throttled request."""
        raise NotImplementedError

    def is_write(self, request):
        return request.method != "GET"

    def state(self):
        """None, or the minor `version` and the `pools` by name.

        Each has its type, bounds, size, minor version, labels, and the keys of its taints.
        """
        raise NotImplementedError

    def occupy(self):
        """Have the next write clash with work of the cloud's own, which no read shows before."""
        raise NotImplementedError

    def autoscale(self, pool, size):
        raise NotImplementedError

    def go_its_own_way(self):
        """Advance the control plane by a minor version, add labels and taints, and respell."""
        raise NotImplementedError

    def publish_image(self):
        """Release a newer node image for the version that the cluster has."""
        raise NotImplementedError

    def images(self):
        """Each pool's node image."""
        raise NotImplementedError

    def described(self):
        """All that it holds of the cluster, with its `pools` by name, as plain data."""
        raise NotImplementedError

    def make_foreign(self):
        """A ready cluster `shop` with a pool `pool`, as the cloud's console would have made it."""
        raise NotImplementedError

    def mark(self, code):
        """Give the cluster the id that this generated code has, as `terraform apply` would."""
        raise NotImplementedError

    def lose(self):
        """The cluster is deleted behind our back."""
        raise NotImplementedError

    def later(self, action, requests=None):
        self._pending.append([requests or self.latency, action])

    def finish(self):
        with self.mutex:
            while self._pending:
                self._tick()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _tick(self):
        for entry in list(self._pending):
            entry[0] -= 1
            if entry[0] <= 0:
                self._pending = [each for each in self._pending if each is not entry]
                entry[1]()

    def respond(self, request):
        with self.mutex:
            try:
                if self.throttled:
                    self.throttled -= 1
                    raise self.too_many()
                self._tick()
                found = self.answer(request)
            except Refusal as refusal:
                return (*refusal.args, {})[:3]
            except Exception:
                self.faults.append(traceback.format_exc())
                return 400, {"message": self.faults[-1]}, {}
        if self.is_write(request):
            self.writes.append(f"{request.method} {request.path}")
            self.on_write(request)
        return found if isinstance(found, tuple) else (200, found, {})


def _handler(fake):
    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            text = self.rfile.read(int(self.headers.get("Content-Length") or 0)).decode()
            request = Request(self.command, self.path, self.headers, text)
            status, body, headers = fake.respond(request)
            content = b"" if status == 204 else json.dumps(body).encode()
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", **headers}.items():
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815

        def log_message(self, *arguments):
            pass

    return Handler
