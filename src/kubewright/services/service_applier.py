"""Apply one service's objects in waves, and wait for its workloads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kubewright.applier.apply import Applier
from kubewright.applier.compare import ObjectChange
from kubewright.applier.hidden_fields import leaves
from kubewright.applier.live_objects import LiveObjects
from kubewright.applier.objects import key_of, title_of
from kubewright.applier.secrets import LONG, Redactor, without_secrets
from kubewright.clock import Task
from kubewright.errors import KubewrightError
from kubewright.graph.plan import Action
from kubewright.kube.client import Object
from kubewright.services.expiring_jobs import expires
from kubewright.services.pod_logs import log_tail
from kubewright.services.readiness import WORKLOADS, workload_problem
from kubewright.services.rendering import RenderedService
from kubewright.services.run import Run
from kubewright.services.service_set import ServiceSet


@dataclass(frozen=True, kw_only=True)
class ServiceApplier(Applier):
    service_set: ServiceSet
    service: RenderedService
    run: Run | None = None
    """None for the add-ons, which are applied before the other services."""

    @classmethod
    def of(
        cls,
        service_set: ServiceSet,
        live_objects: LiveObjects,
        service: RenderedService,
        timeout: float,
        report: Callable[[str], None],
        run: Run | None = None,
    ) -> ServiceApplier:
        return cls(
            live_objects,
            service.owner,
            service_set.helm.clock,
            timeout,
            report,
            service_set.allow_data_loss,
            service_set=service_set,
            service=service,
            run=run,
        )

    def step_for(self, placed: Object, *, unmarked: bool) -> ObjectChange | None:
        """Skip a Job that has run and expired, and adopt an object that another owner has left."""
        if self.run:
            if self.run.jobs.has_expired(placed):
                return None
            live = self.live_objects.live(placed)
            if live and self.run.adoption.adopt(self.service, live, unmarked=unmarked):
                self.live_objects.forget(placed)
        return super().step_for(placed, unmarked=unmarked)

    def clear(self, step: ObjectChange) -> str | None:
        reason = super().clear(step)
        if self.run and step.live and step.action is Action.REPLACE:
            self.run.deleted.add(title_of(step.live))
        return reason

    def send(self, step: ObjectChange, placed: Object) -> None:
        if self.run and not step.live:
            self.run.jobs.record_start(placed)
        super().send(step, placed)

    def make_namespaces(self) -> Task:
        """Create the namespaces that the service needs, even if another service declares them."""
        needed = {
            self.service.namespace,
            *(key_of(body).namespace for body in self.service.objects),
        }
        for name in sorted(needed & self.service_set.namespaces.keys()):
            other, body = self.service_set.namespaces[name]
            if other is not self.service:
                yield from replace(self, service=other, owner=other.owner).apply_objects([body])
        if self.service.namespace not in self.service_set.namespaces:
            yield from self.wait("its namespace", self._make_own_namespace)

    def await_workloads(self, bodies: Sequence[Object]) -> Task:
        workloads = (body for body in bodies if key_of(body)[:2] in WORKLOADS)
        waiting = [
            self.live_objects.placed(body, self.service.namespace) or body for body in workloads
        ]

        def pending_reason() -> str | None:
            while waiting:
                if problem := self._problem(waiting[-1]):
                    return without_secrets(problem, waiting[-1:])
                waiting.pop()
            return None

        def hide(text: str) -> str:
            values = (value for _, value in leaves(self.service.values))
            text = without_secrets(self.service_set.masking.text(text), bodies)
            return Redactor(values, shortest=LONG).hide(text)

        try:
            yield from self.wait("its workloads", pending_reason)
        except KubewrightError as error:
            if waiting and (log := log_tail(self.live_objects.client, waiting[-1], hide)):
                error.message += f"\n{log}"
            raise

    def _problem(self, workload: Object) -> str | None:
        if self.run and expires(workload):
            return self.run.jobs.problem(workload)
        return workload_problem(self.live_objects.client, workload)

    def _make_own_namespace(self) -> None:
        client, name = self.live_objects.client, self.service.namespace
        if name != "default" and not client.get(f"/api/v1/namespaces/{name}"):
            client.create("/api/v1/namespaces", {"metadata": {"name": name}})
