import base64
import select
import socket
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.kube.client import Untrusted
from kubewright.kube.proxy import proxy_for
from kubewright.pki.certificates import new_ca

LOGIN = "Basic " + base64.b64encode(b"ann:p@ss").decode()


class Tunnel(BaseHTTPRequestHandler):
    """A proxy that wants a login, and takes every name to the test's API server."""

    def do_CONNECT(self):
        self.server.asked.append(self.path)
        allowed = self.headers["Proxy-Authorization"] == LOGIN
        self.send_response(200 if allowed else 407)
        self.end_headers()
        if not allowed:
            return
        with socket.create_connection(self.server.target) as far:
            other = {far: self.connection, self.connection: far}
            while (ready := select.select(list(other), [], [], 5)[0]) and (
                data := ready[0].recv(65536)
            ):
                other[ready[0]].sendall(data)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def proxy(api, monkeypatch):
    api.on("GET /thing", {"found": True})
    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as server:
        server.asked, server.target = [], api.server_address
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        monkeypatch.setenv("HTTPS_PROXY", f"ann:p%40ss@127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def test_the_api_is_reached_through_the_proxy_unless_it_is_on_loopback(api, proxy):
    assert api.client().get("/thing") == {"found": True}
    assert proxy.asked == []
    assert api.client(host="api.test").get("/thing") == {"found": True}
    assert proxy.asked == [f"api.test:{api.server_port}"]


def test_the_servers_certificate_is_checked_through_the_proxy(api, proxy):
    with pytest.raises(Untrusted):
        api.client(new_ca("other", datetime.now(UTC)), "api.test").get("/thing")
    assert api.requests == []


def test_a_proxy_that_refuses_is_named_without_its_password(api, proxy, monkeypatch):
    address = f"127.0.0.1:{proxy.server_port}"
    monkeypatch.setenv("HTTPS_PROXY", f"http://ann:secret@{address}")
    with pytest.raises(TemporaryError, match=f"through the proxy {address} .*407") as caught:
        api.client(host="api.test").get("/thing")
    assert "secret" not in caught.value.message


@pytest.mark.parametrize(
    ("no_proxy", "server", "direct"),
    [
        ("", "api.shop.test", False),
        ("", "localhost:6443", True),
        ("", "127.0.0.2:6443", True),
        ("", "[::1]:6443", True),
        ("a.test,*", "10.1.2.3", True),
        ("a.test, SHOP.test", "api.shop.test", True),
        ("shop.test", "shop.test", True),
        ("shop.test", "myshop.test", False),
        (".shop.test", "shop.test", False),
        ("*.shop.test", "api.shop.test", True),
        ("shop.test:443", "api.shop.test", True),
        ("shop.test:443", "api.shop.test:6443", False),
        ("10.0.0.1/8", "10.1.2.3", True),
        ("10.0.0.0/8", "11.1.2.3", False),
        ("10.0.0.0/8", "api.shop.test", False),
        ("10.1.2.3:6443", "10.1.2.3:6443", True),
        ("2.3", "10.1.2.3", False),
        ("fd00::1", "[fd00::1]", True),
        ("[fd00::1]:443", "[fd00::1]", True),
        (",:443,", "api.shop.test.", False),
    ],
)
def test_no_proxy_is_read_as_kubectl_reads_it(monkeypatch, no_proxy, server, direct):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    found = proxy_for(f"https://{server}")
    assert (found and found.url) == (None if direct else "http://proxy.test:3128")


def test_upper_case_wins_and_http_proxy_does_not_count(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "plain.test")
    assert proxy_for("https://api.test") is None
    monkeypatch.setenv("https_proxy", "lower.test")
    monkeypatch.setenv("HTTPS_PROXY", "upper.test")
    assert proxy_for("https://api.test").host == "upper.test"


@pytest.mark.parametrize("value", ["socks5://ann:secret@proxy.test", "http://ann:secret@a:b"])
def test_a_proxy_that_cannot_be_used_is_refused_with_the_fix(monkeypatch, value):
    monkeypatch.setenv("HTTPS_PROXY", value)
    with pytest.raises(KubewrightError, match=r"add api\.test to NO_PROXY") as caught:
        proxy_for("https://api.test")
    assert "secret" not in str(caught.value)
