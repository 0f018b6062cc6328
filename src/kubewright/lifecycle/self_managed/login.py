"""Log in to a self-managed cluster's API with a certificate from its CA."""

from __future__ import annotations

from datetime import datetime, timedelta

from kubewright.kube.client import Client, tls_context
from kubewright.pki.certificates import Subject, issue
from kubewright.pki.keyring import CertificateAuthority, Keyring
from kubewright.pki.kubeconfig import Entry, embedded_user

# The engine creates the role bindings, so it cannot depend on one. Its key is never stored.
_ENGINE = Subject("kubewright", ("system:masters",))


class KeyringLogin:
    def __init__(self, keyring: Keyring, server: str, now: datetime, title: str = "") -> None:
        signer = keyring.signer(CertificateAuthority.KUBERNETES)
        self._pair = issue(signer, _ENGINE, now=now, lifetime=timedelta(days=1))
        self._title = title
        self._server, self._trusted = server, keyring.trusted(CertificateAuthority.KUBERNETES)

    def client(self) -> Client:
        tls = tls_context(self._trusted, self._pair.certificate, self._pair.key)
        return Client(self._server, tls, title=self._title)

    def entry(self, state_url: str, name: str) -> Entry:
        """Return the same login as a kubeconfig entry, for Helm."""
        return Entry(name, self._server, self._trusted, embedded_user(self._pair))
