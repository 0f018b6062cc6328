"""Parse YAML into objects that can be applied."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Iterator
from typing import Any

from kubewright.errors import Invalid
from kubewright.kube.client import Object
from kubewright.spec.yaml.origin import Origin

# What an object that was saved from a cluster has, and one to be applied must not.
_RECORDED = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "uid")


def read_objects(content: str | bytes, origin: Origin = Origin.ACCEPTED) -> list[Object]:
    from kubewright.spec.yaml.kubernetes import read_all

    return list(as_objects(read_all(content, origin)))


def read_file(content: bytes) -> list[Any]:
    """Return the documents of a user's file. One with only comments is meant to have none."""
    from kubewright.spec.yaml.kubernetes import read_all

    if not (documents := read_all(content, Origin.USER)) and b"#" not in content:
        raise Invalid("is empty", "Restore its content. If it is not needed, remove the file.")
    return documents


def as_objects(documents: Iterable[Any]) -> Iterator[Object]:
    for number, each in enumerate(documents, 1):
        if not isinstance(each, dict):
            raise Invalid(f"document {number} is not an object", "Give it apiVersion and kind.")
        if str(each.get("kind")).endswith("List") and "items" in each:
            if not isinstance(each["items"], list | None):
                raise Invalid(f"items of document {number} is not a list", "Correct it.")
            yield from as_objects(each["items"] or ())
            continue
        if each.get("kind") == "Kustomization" and "kustomize.config" in str(
            each.get("apiVersion")
        ):
            raise Invalid(
                "is a kustomization", "Name its directory under kustomize, not manifests."
            )
        metadata = each["metadata"] if isinstance(each.get("metadata"), dict) else {}
        _check(number, each, metadata)
        kept = {k: v for k, v in metadata.items() if k not in _RECORDED and v is not None}
        yield {key: value for key, value in each.items() if key != "status"} | {"metadata": kept}


def with_data_only(body: Object) -> Object:
    """Return a Secret with its `stringData` moved to `data`.

    The server keeps no `stringData`, so a key that left it would never be removed.
    """
    texts, data = body.get("stringData"), body.get("data") or {}
    if (body["kind"], type(texts), type(data)) != ("Secret", dict, dict):
        return body
    if wrong := [key for key, text in body["stringData"].items() if not isinstance(text, str)]:
        name = body["metadata"]["name"]
        # With no space after its colon, a key and its value are read as one key.
        key = re.split(r"[:=\s]", wrong[0])[0]
        raise Invalid(f"Secret {name}: stringData.{key} is not text", "Put it in quotes.")
    encoded = {k: base64.b64encode(v.encode()).decode() for k, v in body["stringData"].items()}
    return {k: v for k, v in body.items() if k != "stringData"} | {"data": data | encoded}


def _check(number: int, body: Object, metadata: Object) -> None:
    texts = {
        "apiVersion": body.get("apiVersion"),
        "kind": body.get("kind"),
        "metadata.name": metadata.get("name"),
        "metadata.namespace": metadata.get("namespace") or "default",
    }
    for field, value in texts.items():
        if value is None or value == "":
            raise Invalid(f"document {number} has no {field}", "Add it.")
        if not isinstance(value, str):
            raise Invalid(f"{field} of document {number} is not text", "Put it in quotes.")
    for field in ("labels", "annotations"):
        if not isinstance(metadata.get(field), dict | None):
            raise Invalid(f"metadata.{field} of document {number} is not a map", "Correct it.")
