"""Stores in states that the command line alone cannot reach without starting a cluster."""

from dataclasses import replace
from pathlib import Path

from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster
from kubewright.store.state import open_state


def mark_applied(name):
    """Records what an apply does before it starts a machine: keys, status and the applied spec."""
    return desired_cluster(Context(open_state()), name, None).recorded()


def directory(store):
    return Path(store.url.removeprefix("file://"))


def edit_status(store, **fields):
    """Change fields of a stored cluster's status, and return the new record."""
    record = store.read()
    return store.update(record, status=replace(record.status, **fields))


def edit_cloud_status(store, kind, **fields):
    """Change fields of the cloud's own part of the status, which has the class `kind`."""
    record = store.read()
    edited = replace(kind.of(record.status), **fields)
    return store.update(record, status=edited.merged_into(record.status))
