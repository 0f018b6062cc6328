"""The leader election settings of the controller manager and the scheduler."""

from typing import Annotated, Literal

from kubewright.spec.model.components.component import Component, Flag
from kubewright.spec.model.section import option
from kubewright.spec.model.values import Boolean, Duration, Word


class LeaderElection(Component):
    leader_elect: Annotated[Boolean | None, Flag("leader-elect")] = option(
        "Whether a copy must win the lease before it acts."
    )
    leader_elect_lease_duration: Annotated[Duration | None, Flag("leader-elect-lease-duration")] = (
        option("How long the others wait for a silent leader.")
    )
    leader_elect_renew_deadline_duration: Annotated[
        Duration | None, Flag("leader-elect-renew-deadline")
    ] = option("How long a leader tries to renew before it steps down.")
    leader_elect_retry_period: Annotated[Duration | None, Flag("leader-elect-retry-period")] = (
        option("The pause between tries to win or renew the lease.")
    )
    leader_elect_resource_lock: Annotated[
        Literal["leases"] | None, Flag("leader-elect-resource-lock")
    ] = option("The kind of object that records the leader.")
    leader_elect_resource_name: Annotated[Word | None, Flag("leader-elect-resource-name")] = option(
        "The name of that object."
    )
    leader_elect_resource_namespace: Annotated[
        Word | None, Flag("leader-elect-resource-namespace")
    ] = option("The namespace of that object.")
