"""Log in to a managed cluster's API with the credentials that its cloud issues."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import Connection
from kubewright.clouds.managed.observation import observe, with_retries
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.errors import KubewrightError, NoAddress, NotFound
from kubewright.kube.client import Client, tls_context
from kubewright.pki.kubeconfig import RENEWAL_MARGIN, Credential, Entry, embedded_user, plugin_user
from kubewright.store.cluster import ClusterStore


@dataclass
class CloudLogin:
    cloud: ManagedCloud
    store: ClusterStore
    _held: Credential | None = None

    @cached_property
    def connection(self) -> Connection:
        # The stored status, because this very run may have made the cluster.
        cloud, live = (
            self.cloud,
            observe(self.cloud, ManagedStatus.of(self.store.read().status)).cluster,
        )
        if live is None:
            raise NotFound(
                f"{cloud.title} does not have the cluster {self.store.name}.",
                fix="Build it first: apply its spec, or its Terraform code.",
            )
        if not live.status.failure:
            return with_retries(cloud, lambda: cloud.connection(live))
        # A degraded cluster has an address. One that never came up gets none by waiting.
        try:
            return cloud.connection(live)
        except KubewrightError as error:
            raise NoAddress(error.message, fix=error.fix) from None

    def credential(self) -> Credential:
        """Return a credential, and a new one once it is about to expire.

        A drain can outlast a token.
        """
        held, now = self._held, self.cloud.clock.now()
        if held is None or (held.expires and held.expires - RENEWAL_MARGIN <= now):
            known_id = ManagedStatus.of(self.store.read().status).cloud_id
            self._held = held = with_retries(self.cloud, lambda: self.cloud.credential(known_id))
        return held

    def client(self) -> Client:
        found, first = self.connection, self.credential()
        tls = tls_context(found.ca, first.certificate, first.key)
        return Client(found.server, tls, lambda: self.credential().token)

    def entry(self, state_url: str, name: str) -> Entry:
        """Return a kubeconfig entry for Helm.

        A token may expire meanwhile, so it gets the exec plugin.
        """
        found, held = self.connection, self.credential()
        user = plugin_user(state_url, name) if held.token else embedded_user(held)
        return Entry(name, found.server, found.ca, user)
