"""List a cluster's machines."""

from __future__ import annotations

from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import engine_of, resolved_cluster
from kubewright.lifecycle.engine import Instance
from kubewright.lifecycle.stored.records import stored_manifest


def instances(context: Context, name: str) -> list[Instance]:
    """Return the machines. `up_to_date` is judged by the stored spec, even if it is not applied."""
    if not (record := context.state.cluster(name).read()).applied:
        return []
    return engine_of(resolved_cluster(context, record, stored_manifest(record))).instances()
