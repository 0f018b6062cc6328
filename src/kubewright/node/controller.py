"""Keep one of a machine's small controllers connected to the API."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from kubewright.errors import KubewrightError
from kubewright.kube.client import Client, tls_context
from kubewright.node.config.machine import PKI

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 1.0


def keep_running(server: str, user: str, work: Callable[[Client], None]) -> NoReturn:
    """Run the work again whenever it ends or fails. `user` names the certificate."""
    pause, said = _SHORTEST_PAUSE, ""
    while True:
        try:
            # Read each time, because the certificate is renewed in place.
            files = ("ca.crt", f"{user}.crt", f"{user}.key")
            work(Client(server, tls_context(*(Path(PKI, name).read_text() for name in files))))
            pause, said = _SHORTEST_PAUSE, ""
        except (KubewrightError, OSError) as error:
            if said != (said := str(error)):
                sys.stderr.write(f"{said}\n")
            pause = min(pause * 1.2, _LONGEST_PAUSE)
        time.sleep(pause)
