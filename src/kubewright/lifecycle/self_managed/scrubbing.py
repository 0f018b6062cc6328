"""Hide secrets in what a cluster reports: its machines' logs, its events and its pods' status."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress

from kubewright.applier.secrets import LONG, Redactor, names_of, private_values
from kubewright.errors import KubewrightError
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.stored import renderings
from kubewright.redaction import HIDDEN, without_logins
from kubewright.services.masking import Masking
from kubewright.services.rendering import RenderedService

_LOOKS_SECRET = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|(?<=Bearer )[\w.~+/=-]+"
    # The kubelet logs the whole spec of a container that it cannot start, with its environment.
    r"|(?<=&Container\{).*(?=\} start failed)"
    # The API server logs a value that does not fit its schema.
    r"|(?<=valueUnstructured\{Value:).*(?=\})"
)


def scrubbed(text: str) -> str:
    """Hide whatever has the form of a key, a token or a login."""
    return without_logins(_LOOKS_SECRET.sub(HIDDEN, text))


def scrubber(cluster: SelfManagedCluster) -> Callable[[str], str]:
    """Return a function that also hides the services' secrets, and inline and patched values."""
    services: list[RenderedService] = []
    for name, service in cluster.manifest.cluster.services.items():
        # A damaged store must not stand in the way of finding a fault.
        with suppress(KubewrightError):
            rendering = renderings.stored(cluster.store, cluster.record, name)
            services.append(RenderedService(name, service, rendering))
    objects, masking = [body for each in services for body in each.objects], Masking(services)
    # Shorter values, such as "name" and "http", are words that every log is made of.
    redactor = Redactor(private_values(objects), names_of(objects), shortest=LONG)
    return lambda text: redactor.hide(scrubbed(masking.text(text)))
