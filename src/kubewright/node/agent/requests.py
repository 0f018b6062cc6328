"""Pass requests from an operator to a host's agent, and their answers back, through the store."""

from __future__ import annotations

import json
import secrets
import threading
from collections.abc import Mapping
from typing import Any

from kubewright.clock import Clock, wait_until
from kubewright.errors import DeadlineExceeded, TemporaryError
from kubewright.node.agent.console import error_text
from kubewright.node.agent.host import Host
from kubewright.node.agent.store_layout import request_file
from kubewright.node.etcd_manager.machine import ThisMachine
from kubewright.node.etcd_manager.requests import REQUESTS
from kubewright.node.init.systemd import Systemd
from kubewright.store.blobs import Blobs

# The agent lists its requests only when this file changes. Old agents know it by this name.
NOTIFICATION = "bell"
_ANSWER_SECONDS = {"backup": 3600}


def send_request(
    store: Blobs, clock: Clock, machine: str, request: str, arguments: Mapping[str, str]
) -> Any:
    """Leave a request for a machine's agent, and wait for its answer. The operator calls this."""
    key = secrets.token_hex(8)
    path = request_file(machine, key)
    store.write(f"{path}.json", json.dumps([request, arguments]).encode())
    store.write(request_file(machine, NOTIFICATION), key.encode())
    found: list[bytes] = []

    def pending_reason() -> str | None:
        found.extend(blob.content for blob in [store.read(f"{path}.answer")] if blob)
        return None if found else "it has not answered"

    try:
        longest = _ANSWER_SECONDS.get(request, 30)
        wait_until(pending_reason, goal=machine, timeout=longest, clock=clock, interval=0.5)
    except DeadlineExceeded:
        raise TemporaryError(f"the agent on {machine} does not answer") from None
    finally:
        # The agent ignores a request that has been removed.
        for suffix in ("json", "answer"):
            store.remove(f"{path}.{suffix}")
    answer = json.loads(found[0])
    if "error" in answer:
        raise TemporaryError(f"{machine} answers: {answer['error']}")
    return answer["result"]


class Requests:
    def __init__(self, host: Host, problems: Mapping[str, str]) -> None:
        self._host, self._problems = host, problems
        self._notification = b""
        self._taken: set[str] = set()

    def poll(self) -> None:
        """Answer new requests.

        A read costs a twelfth of a listing, so it lists only when notified.
        """
        store, name = self._host.store, self._host.name
        notification = store.read(request_file(name, NOTIFICATION))
        if notification and notification.content != self._notification:
            waiting = {path for path in store.files(f"requests/{name}") if path.endswith(".json")}
            for path in waiting - self._taken:
                threading.Thread(target=self._answer, args=[path], daemon=True).start()
            self._notification, self._taken = notification.content, waiting

    def _answer(self, path: str) -> None:
        store = self._host.store
        if not (blob := store.read(path)):
            return
        try:
            answer = {"result": self._result(*json.loads(blob.content))}
        except Exception as error:
            answer = {"error": error_text(error)}
        if store.read(path):
            store.write(path.removesuffix("json") + "answer", json.dumps(answer).encode())

    def _result(self, request: str, arguments: dict[str, str]) -> Any:
        if request == "log":
            return Systemd().log(arguments["service"], 5000)
        result = REQUESTS[request](ThisMachine.load(), **arguments)
        if request == "unhealthy" and self._problems:
            result["agent"] = "cannot " + "; ".join(f"{k} ({v})" for k, v in self._problems.items())
        return result
