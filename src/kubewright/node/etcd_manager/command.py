"""The verbs of `kubewright-agent etcd`. Each imports only what it needs."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence

from kubewright.errors import KubewrightError
from kubewright.node.etcd_manager.etcdctl import Etcd
from kubewright.node.etcd_manager.machine import ThisMachine


def run(arguments: Sequence[str]) -> None:
    try:
        _dispatch(ThisMachine.load(), arguments)
    except KubewrightError as error:
        sys.exit(str(error))


def _dispatch(machine: ThisMachine, words: Sequence[str]) -> None:
    match words:
        case ["start", name, *command]:
            from kubewright.node.etcd_manager.start import start

            start(machine, Etcd(name), command)
        case ["upkeep"]:
            from kubewright.node.etcd_manager.maintenance import maintain

            maintain(machine)
        case ["ask", request, arguments]:
            from kubewright.node.etcd_manager.requests import REQUESTS

            sys.stdout.write(json.dumps(REQUESTS[request](machine, **json.loads(arguments))))
        case _:
            raise KubewrightError(f"kubewright-agent etcd has no command {' '.join(words)!r}")
