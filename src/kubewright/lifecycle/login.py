"""Reaching the API of a cluster that we run, with a certificate from its keyring."""

from __future__ import annotations

from datetime import datetime, timedelta

from kubewright.kube.client import Client, tls_context
from kubewright.pki.certificates import Subject, issue
from kubewright.pki.keyring import Authority, Keyring
from kubewright.pki.kubeconfig import Entry, embedded_user

# The engine creates the role bindings, so it cannot depend on one. Its key is never stored.
_ENGINE = Subject("kubewright", ("system:masters",))


class KeyringLogin:
    def __init__(self, keyring: Keyring, server: str, now: datetime) -> None:
        signer = keyring.signer(Authority.KUBERNETES)
        self._pair = issue(signer, _ENGINE, now=now, lifetime=timedelta(days=1))
        self._server, self._trusted = server, keyring.trusted(Authority.KUBERNETES)

    def client(self) -> Client:
        tls = tls_context(self._trusted, self._pair.certificate, self._pair.key)
        return Client(self._server, tls)

    def entry(self, state_url: str, name: str) -> Entry:
        """For Helm."""
        return Entry(name, self._server, self._trusted, embedded_user(self._pair))
