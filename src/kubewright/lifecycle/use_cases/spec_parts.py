"""Store a cluster's spec one part at a time, as kOps allows. An apply checks the whole."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kubewright.lifecycle.context import Context
from kubewright.lifecycle.stored import renderings
from kubewright.lifecycle.stored.records import checked, save, version, without_group
from kubewright.services.helm import Helm
from kubewright.spec.document import Document
from kubewright.store.record import Record


def put_cluster(context: Context, name: str, documents: Sequence[Document]) -> Record:
    """Store the Cluster and its credentials, and keep the groups."""
    store, helm = context.state.cluster(name), Helm(context.listener, context.clock)
    checked(documents, store.find(), complete=False)
    with store.lock("edit"):
        record = store.find()
        manifest = checked(documents, record, complete=False)
        kubernetes = version(manifest, record)
        rendered = renderings.render(store, record, manifest, helm, kubernetes, lenient=True)
        groups = [
            each for each in (record.documents if record else ()) if each["kind"] == "InstanceGroup"
        ]
        return save(store, manifest, record, rendered, _in_order(manifest.documents() + groups))


def put_group(context: Context, name: str, group: Document) -> None:
    store = context.state.cluster(name)
    with store.lock("edit"):
        record = store.read()
        manifest = checked([Document(record.documents[0]), group], record, complete=False)
        others = without_group(record.documents, group.name)
        store.update(record, documents=_in_order([*others, manifest.documents()[1]]))


def remove_group(context: Context, name: str, group: str) -> None:
    """Remove a group from the stored spec. The next apply drains and removes its machines."""
    store = context.state.cluster(name)
    if store.find():
        with store.lock("edit"):
            record = store.read()
            store.update(record, documents=without_group(record.documents, group))


def _in_order(documents: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Sort documents as `Manifest.documents` does."""
    return sorted(documents, key=lambda each: (each["kind"], each["metadata"]["name"]))
