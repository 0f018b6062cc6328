"""The ssh cloud's part of a cluster's status."""

from __future__ import annotations

from dataclasses import dataclass

from kubewright.store.status import CloudStatus
from kubewright.store.status_fields import FLAG, stored


@dataclass(frozen=True)
class SshStatus(CloudStatus):
    control_plane_runs_pods: bool = stored("controlPlaneRunsPods", False, FLAG)
    """Whether the cluster was created with no workers, so that its control plane has no taint."""
    endpoint_source: str = stored("endpointSource")
    """The spec's address that the endpoint comes from. Operators may resolve an alias apart."""
