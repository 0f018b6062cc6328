import socket
import threading
from contextlib import ExitStack
from socketserver import StreamRequestHandler, ThreadingTCPServer
from types import SimpleNamespace

import pytest

from kubewright.node import balancer
from kubewright.node.balancer import ApiHealth, Balancer

ANY_PORT = ("127.0.0.1", 0)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def echo(stack, name):
    """Answers, with its name first, only once the client has finished sending."""

    class Handler(StreamRequestHandler):
        def handle(self):
            self.wfile.write(name + self.rfile.read())

    server = stack.enter_context(ThreadingTCPServer(ANY_PORT, Handler))
    threading.Thread(target=server.serve_forever, args=(0.005,)).start()
    stack.callback(server.shutdown)
    return server.server_address


def refusing(stack):
    bound = stack.enter_context(socket.socket())
    bound.bind(ANY_PORT)
    return bound.getsockname()


def balance(stack, targets):
    listener = socket.create_server(ANY_PORT)
    stack.callback(Balancer(listener, lambda: targets).close)
    return listener.getsockname()


def ask(address, question=b""):
    with socket.create_connection(address, 5) as connection, connection.makefile("rb") as reader:
        connection.sendall(question)
        connection.shutdown(socket.SHUT_WR)
        return reader.read()


def test_a_long_exchange_and_its_half_close_pass_unchanged(stack):
    question = bytes(range(256)) * 4096
    assert ask(balance(stack, [echo(stack, b"a")]), question) == b"a" + question


def test_connections_take_turns_and_follow_the_targets(stack):
    targets = [echo(stack, b"a"), echo(stack, b"b")]
    address = balance(stack, targets)
    assert sorted(ask(address) for _ in range(4)) == [b"a", b"a", b"b", b"b"]
    targets[0] = refusing(stack)
    assert [ask(address) for _ in range(2)] == [b"b", b"b"]


@pytest.mark.parametrize("count", [0, 2])
def test_with_no_target_that_answers_the_client_is_not_left_waiting(stack, count):
    assert ask(balance(stack, [refusing(stack) for _ in range(count)])) == b""


def test_closing_frees_the_port_at_once(stack):
    listener = socket.create_server(ANY_PORT)
    address, target = listener.getsockname(), echo(stack, b"a")
    first = Balancer(listener, lambda: [target])
    assert ask(address) == b"a"
    first.close()
    socket.create_server(address).close()


@pytest.mark.parametrize(
    ("checks", "serving", "has_served"),
    [
        ("--", False, False),
        ("---+", True, True),
        ("+--+--", True, True),
        ("+---", False, True),
    ],
)
def test_an_api_server_is_dropped_after_three_failed_checks(
    monkeypatch, checks, serving, has_served
):
    results = list(checks)
    monkeypatch.setattr(balancer, "api_is_ready", lambda address: results.pop(0) == "+")
    monkeypatch.setattr(
        balancer, "time", SimpleNamespace(thread_time=float, sleep=lambda seconds: None)
    )
    monkeypatch.setattr(balancer, "in_background", lambda work, *arguments: work(*arguments))
    health = ApiHealth("127.0.0.1", lambda: bool(results))
    assert (health.serving, health.has_served) == (serving, has_served)
