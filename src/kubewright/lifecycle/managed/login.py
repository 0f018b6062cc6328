"""Reaching a managed cluster's API, with what its cloud hands out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from kubewright.clouds.managed.cloud import CLOUD_ID, ManagedCloud
from kubewright.clouds.managed.model import Connection
from kubewright.clouds.managed.survey import patiently, survey
from kubewright.errors import KubewrightError, NotFound
from kubewright.kube.client import Client, tls_context
from kubewright.lifecycle.access import NoAddress, plugin_user
from kubewright.pki.kubeconfig import RENEWAL_MARGIN, Credential, Entry, embedded_user
from kubewright.store.cluster import ClusterStore


@dataclass
class Login:
    cloud: ManagedCloud
    store: ClusterStore
    _held: Credential | None = None

    @cached_property
    def connection(self) -> Connection:
        # The stored pins, because this very run may have made the cluster.
        cloud, live = self.cloud, survey(self.cloud, self.store.read().pins).cluster
        if live is None:
            raise NotFound(
                f"{cloud.title} does not have the cluster {self.store.name}.",
                fix="Build it first: apply its spec, or its Terraform code.",
            )
        if not live.status.failure:
            return patiently(cloud, lambda: cloud.connection(live))
        # A degraded cluster has an address. One that never came up gets none by waiting.
        try:
            return cloud.connection(live)
        except KubewrightError as error:
            raise NoAddress(error.message, fix=error.fix) from None

    def credential(self) -> Credential:
        """A new one whenever the last is about to end: a drain can outlast a token."""
        held, now = self._held, self.cloud.clock.now()
        if held is None or (held.expires and held.expires - RENEWAL_MARGIN <= now):
            known_id = self.store.read().pins.get(CLOUD_ID, "")
            self._held = held = patiently(self.cloud, lambda: self.cloud.credential(known_id))
        return held

    def client(self) -> Client:
        found, first = self.connection, self.credential()
        tls = tls_context(found.authority, first.certificate, first.key)
        return Client(found.server, tls, lambda: self.credential().token)

    def entry(self, state_url: str, name: str) -> Entry:
        """For Helm. A token may end before the last chart is installed, so it gets the plugin."""
        found, held = self.connection, self.credential()
        user = plugin_user(state_url, name) if held.token else embedded_user(held)
        return Entry(name, found.server, found.authority, user)
