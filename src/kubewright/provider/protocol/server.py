"""Run the plugin's process: listen on a socket, announce it, and shut down."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kubewright import crashes
from kubewright.provider.protocol.certificate import key_and_certificate

if TYPE_CHECKING:
    import grpc

    from kubewright.provider.protocol.memory import Answer

COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
# What Terraform allows; gRPC's own limit of 4 MiB is less than a large file asset needs.
_MAX_MESSAGE = 256 * 2**20
# More than any -parallelism, so that a request to stop never queues behind what it is to stop.
_THREADS = 1024
# A socket's path has room for about 100 bytes, which a long TMPDIR would use up.
_MAX_TMPDIR = 64


def started_by_terraform() -> bool:
    return os.environ.get("TF_PLUGIN_MAGIC_COOKIE") == COOKIE


def serve(answer: Answer, stopping: threading.Event, key_file: Path) -> None:
    """Answer calls until Terraform has finished. Sets `stopping` when work is to be cut short."""
    # Children are only ever started to run another program, and gRPC would log about each.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    # Ctrl-C reaches this process too, but it is for Terraform to say what stops.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    import grpc

    finished = threading.Event()

    def route(path: str, content: bytes, context: Any) -> bytes:
        method = path.removeprefix("/tfplugin6.Provider/")
        if path == "/plugin.GRPCController/Shutdown":
            finished.set()
        elif method == "StopProvider":
            stopping.set()
        else:
            return _reply(answer, method, content, context)
        return b""

    class Router(grpc.GenericRpcHandler):
        def service(self, details: grpc.HandlerCallDetails) -> Any:
            if details.method.startswith(("/plugin.GRPCBroker/", "/plugin.GRPCStdio/")):
                return None
            return grpc.unary_unary_rpc_method_handler(
                lambda content, context: route(details.method, content, context)
            )

    limits = [(f"grpc.max_{way}_message_length", _MAX_MESSAGE) for way in ("send", "receive")]
    parent, place = os.getppid(), tempfile.gettempdir()
    with (
        tempfile.TemporaryDirectory(
            dir=place if len(place) <= _MAX_TMPDIR else "/tmp"
        ) as directory,
        ThreadPoolExecutor(_THREADS) as threads,
    ):
        server = grpc.server(threads, [Router()], options=limits)
        certificate = _listen(server, f"unix:{directory}/socket", key_file)
        server.start()
        sys.stdout.write(f"1|6|unix|{directory}/socket|grpc|{certificate}\n")
        sys.stdout.flush()
        while not finished.wait(1) and os.getppid() == parent:
            pass
        # If Terraform was killed, work in progress must still let go of its locks.
        stopping.set()
        server.stop(None)


def _listen(server: grpc.Server, address: str, key_file: Path) -> str:
    """Add the port, and return its certificate as the handshake spells it, or "" without TLS."""
    import grpc

    # Under TF_DISABLE_PLUGIN_TLS, Terraform sends no certificate, and crashes if it is sent one.
    if not os.environ.get("PLUGIN_CLIENT_CERT"):
        server.add_insecure_port(address)
        return ""
    # The handshake fails if Terraform's own certificate is required, so it is the private
    # directory that keeps others out, with TLS or without.
    key, certificate = key_and_certificate(key_file)
    server.add_secure_port(address, grpc.ssl_server_credentials([(key, certificate)]))
    return "".join(certificate.decode().splitlines()[1:-1]).rstrip("=")


def _reply(answer: Answer, method: str, content: bytes, context: grpc.ServicerContext) -> bytes:
    import grpc

    try:
        reply = answer(method, content)
    except BaseException as error:
        # gRPC would send the exception's message, or for a BaseException no reply at all.
        context.abort(grpc.StatusCode.INTERNAL, crashes.report(error))
    if reply is None:
        context.abort(grpc.StatusCode.UNIMPLEMENTED, f"{method} is not served")
    return reply
