"""Read a chart's hooks as Helm does: when each runs, in which order, and when it is deleted."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from kubewright.applier.documents import as_objects
from kubewright.applier.objects import CRD_KIND, annotations_of
from kubewright.kube.client import Object

_HOOK = "helm.sh/hook"
BEFORE_CREATION, ON_SUCCESS = "before-hook-creation", "hook-succeeded"


def is_hook(document: Any) -> bool:
    metadata = document.get("metadata") if isinstance(document, dict) else None
    annotations = metadata.get("annotations") if isinstance(metadata, dict) else None
    return isinstance(annotations, dict) and _HOOK in annotations


def as_hooks(documents: Iterable[Any]) -> list[Object]:
    """Return the hooks among the documents. One with only a generateName gets that as its name."""
    return list(
        as_objects(
            each | {"metadata": {"name": each["metadata"].get("generateName")} | each["metadata"]}
            for each in documents
            if is_hook(each)
        )
    )


def has_generated_name(hook: Object) -> bool:
    return bool(hook["metadata"]["name"] == hook["metadata"].get("generateName"))


def hooks_for(operation: str, hooks: Iterable[Object]) -> list[tuple[str, Object]]:
    """Return the events and hooks of an install, an upgrade or a delete, in the order they run."""
    ordered = sorted(hooks, key=lambda hook: (_weight(hook), hook["metadata"]["name"]))
    events = (f"pre-{operation}", f"post-{operation}")
    return [(event, hook) for event in events for hook in ordered if event in _listed(hook, _HOOK)]


def delete_policies(hook: Object) -> set[str]:
    if hook["kind"] == CRD_KIND:
        return set()
    return _listed(hook, f"{_HOOK}-delete-policy") or {BEFORE_CREATION}


def is_deleted_by_running(hook: Object) -> bool:
    return bool(delete_policies(hook) & {BEFORE_CREATION, ON_SUCCESS})


def is_deleted_by_repair(hook: Object) -> bool:
    """Return whether a repair deletes the hook. It updates in place what need not run again."""
    return is_process(hook) or ON_SUCCESS in delete_policies(hook)


def is_process(hook: Object) -> bool:
    """Return whether the hook is a Job or a Pod, which Helm waits for."""
    return (hook["apiVersion"], hook["kind"]) in (("batch/v1", "Job"), ("v1", "Pod"))


def _listed(hook: Object, annotation: str) -> set[str]:
    text = str(annotations_of(hook).get(annotation) or "")
    return {word.strip().lower() for word in text.split(",")} - {""}


def _weight(hook: Object) -> int:
    text = str(annotations_of(hook).get(f"{_HOOK}-weight"))
    return int(text) if re.fullmatch("[-+]?[0-9]+", text) else 0
