"""Ask the cluster's DNS from this node, and record the result on its Node for operators to read."""

from __future__ import annotations

import json
import time

from kubewright.node import dns
from kubewright.node.agent.annotation import RESOLVES_DNS, Annotation
from kubewright.node.agent.host import Host

_TRIES, _TIMEOUT = 2, 2.0


class DnsCheck:
    def __init__(self, host: Host, server: str, name: str) -> None:
        self._server, self._name = server, name
        self._annotation = Annotation(host, RESOLVES_DNS)
        self._has_resolved, self._timeout = False, 0.2

    def run(self) -> None:
        # An operator may be waiting for the first answer.
        while not self._has_resolved:
            self._has_resolved = dns.resolves(self._server, self._name, self._timeout)
            if not self._has_resolved:
                self._annotation.record("false")
                time.sleep(self._timeout)
                self._timeout = min(self._timeout * 1.02, _TIMEOUT)
        result = any(dns.resolves(self._server, self._name, _TIMEOUT) for _ in range(_TRIES))
        self._annotation.record(json.dumps(result))
