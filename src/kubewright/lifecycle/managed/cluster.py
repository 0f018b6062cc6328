"""A cluster whose control plane and node pools its cloud runs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.observation import ObservedState, observe
from kubewright.clouds.managed.status import ManagedStatus
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.kube.client import Client, Object
from kubewright.kube.read_only import ReadOnlyClient
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.managed.login import CloudLogin
from kubewright.spec.versions import minor_text


@dataclass(frozen=True)
class ManagedCluster(Cluster):
    @cached_property
    def cloud(self) -> ManagedCloud:
        cloud = self._open_cloud()
        assert isinstance(cloud, ManagedCloud)
        return cloud

    @cached_property
    def login(self) -> CloudLogin:
        return CloudLogin(self.cloud, self.store)

    def _read_only_client(self) -> Client:
        """Fall back on the cloud's own login, which a read-only role may get too."""
        with suppress(TemporaryError):
            return super()._read_only_client()
        try:
            return ReadOnlyClient.of(self.login.client())
        except KubewrightError as error:
            raise TemporaryError(f"there is no login to the cluster ({error.message})") from None

    def add_ons(self) -> list[Object]:
        version = self.cloud.managed_status.add_ons_version or minor_text(self.kubernetes)
        return self.cloud.add_on_objects(version)

    def observe(self) -> ObservedState:
        return observe(self.cloud, self.cloud.managed_status)

    def update_managed_status(self, edit: Callable[[ManagedStatus], ManagedStatus]) -> Self:
        return self.update_status(lambda status: edit(ManagedStatus.of(status)).merged_into(status))
