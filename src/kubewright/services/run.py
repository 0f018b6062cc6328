"""What the services of one apply share."""

from __future__ import annotations

from kubewright.applier.live_objects import LiveObjects
from kubewright.kube.client import Client, Object
from kubewright.services.adoption import Adoption
from kubewright.services.desired import Desired
from kubewright.services.expiring_jobs import ExpiringJobs
from kubewright.services.ledger import Ledger
from kubewright.services.service_set import ServiceSet


class Run:
    def __init__(self, service_set: ServiceSet, client: Client) -> None:
        self.service_set, self.client, self.live_objects = service_set, client, LiveObjects(client)
        self.desired, self.ledger = Desired(service_set, client), Ledger(client)
        self.adoption = Adoption(client, self.desired)
        self.jobs = ExpiringJobs(client, self.ledger)
        self.deleted: set[str] = set()
        """The titles of what has been deleted so far, for an error to own up to."""
        self.uninstalling: set[tuple[str, str]] = set()
        """The releases that are being uninstalled ahead of the services that take them over."""
        self.terminating: list[tuple[str, Object]] = []
        """What Helm has deleted, with its service. Pruning waits for these to go."""
