import json
import ssl
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from kubewright.kube.client import Client, tls_context
from kubewright.pki.certificates import Subject, Usage, issue, new_ca
from tests.fakes.clock import FakeClock


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: dict | None
    form: str


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url, content = (
            urlsplit(self.path),
            self.rfile.read(int(self.headers["Content-Length"] or 0)),
        )
        query, body = dict(parse_qsl(url.query)), json.loads(content or "null")
        self.server.requests.append(
            Request(self.command, url.path, query, body, self.headers["Content-Type"])
        )
        script = self.server.scripts.get(f"{self.command} {url.path}", [(404, "no such page")])
        reply = script.pop(0) if len(script) > 1 else script[0]
        if reply is None:
            return
        code, body, *headers = reply if isinstance(reply, tuple) else (200, reply)
        self.send_response(code)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


class Api(ThreadingHTTPServer):
    """An HTTPS server that wants a client's certificate, and answers from a script."""

    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), Handler)
        self.scripts, self.requests, self.clock = {}, [], FakeClock()
        self.ca = new_ca("kubernetes", datetime.now(UTC))
        own = self._issue(Subject("api", usages=(Usage.SERVER,), names=("127.0.0.1", "api.test")))
        (directory / "api.pem").write_text(own.certificate + own.key)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=self.ca.certificate)
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_cert_chain(directory / "api.pem")
        self.socket = tls.wrap_socket(self.socket, server_side=True)

    def on(self, request, *replies):
        """Each is a body, (code, body, *headers), or None to hang up. The last one repeats."""
        self.scripts[request] = list(replies)

    def sent(self, method):
        return [request for request in self.requests if request.method == method]

    def client(self, trusted=None, host="127.0.0.1"):
        pair = self._issue(Subject("tester"))
        tls = tls_context((trusted or self.ca).certificate, pair.certificate, pair.key)
        return Client(f"https://{host}:{self.server_port}", tls, clock=self.clock)

    def _issue(self, subject):
        return issue(self.ca, subject, now=datetime.now(UTC))


@pytest.fixture
def api(tmp_path):
    with Api(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(api):
    return api.client()
