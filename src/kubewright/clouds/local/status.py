"""The local cloud's part of a cluster's status."""

from __future__ import annotations

from dataclasses import dataclass

from kubewright.store.status import CloudStatus
from kubewright.store.status_fields import FLAG, INTEGER, stored


@dataclass(frozen=True)
class LocalStatus(CloudStatus):
    clusters_directory: str = stored("home")
    """The directory that holds the cluster's own, so that XDG_DATA_HOME can change later."""
    api_port: int = stored("apiPort", 0, INTEGER)
    control_plane_runs_pods: bool = stored("controlPlaneRunsPods", False, FLAG)
    """Whether the cluster was created with no workers, so that its control plane has no taint."""
