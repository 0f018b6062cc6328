"""Take removed services, and so their secrets, out of a cluster's earlier records."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from kubewright.store.cluster import ClusterStore
from kubewright.store.record import Record

_Documents = Sequence[dict[str, Any]]


def service_names(documents: _Documents | None) -> set[str]:
    return set(documents[0]["spec"].get("services", ())) if documents else set()


def forget_services(store: ClusterStore, names: Collection[str]) -> None:
    """Rewrite the history as if it had never had these services. The caller holds the lock."""

    def edit(record: Record) -> Record:
        digests = {k: v for k, v in record.status.service_digests.items() if k not in names}
        return replace(
            record,
            documents=_without(record.documents, names),
            applied=record.applied and _without(record.applied, names),
            status=replace(record.status, service_digests=digests),
        )

    if names:
        store.rewrite_history(edit)


def _without(documents: _Documents, names: Collection[str]) -> list[dict[str, Any]]:
    if service_names(documents).isdisjoint(names):
        return list(documents)
    cluster, *others = documents
    services = {
        name: dict(service)
        for name, service in cluster["spec"]["services"].items()
        if name not in names
    }
    # A repair may put this record to use, so it must stay valid.
    for service in services.values():
        if "dependsOn" in service:
            service["dependsOn"] = [each for each in service["dependsOn"] if each not in names]
    return [cluster | {"spec": cluster["spec"] | {"services": services}}, *others]
