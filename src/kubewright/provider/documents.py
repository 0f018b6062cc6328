"""Convert between the resource's values and a cluster's documents."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kubewright.errors import Problem
from kubewright.provider.attributes import attribute_path, from_data, in_hcl_terms, to_data
from kubewright.provider.protocol.handlers import Diagnostic, Key, Path, spell_path
from kubewright.provider.protocol.unknown import Unknown
from kubewright.provider.protocol.values import Values
from kubewright.spec.document import API_VERSION, UNKNOWN, Document
from kubewright.spec.environments import resolve
from kubewright.spec.loader import load
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.section import Section
from kubewright.spec.model.ssh import SSHCredentialSpec

Stored = Sequence[Mapping[str, Any]]

INVALID = "Invalid cluster"

_MAPS: dict[str, tuple[str, type[Section]]] = {
    "InstanceGroup": ("instance_groups", InstanceGroupSpec),
    "SSHCredential": ("ssh_credentials", SSHCredentialSpec),
}


def to_documents(values: Values, stored: Stored = ()) -> list[Document]:
    """Return the documents.

    Attributes cannot set their labels and annotations, so `stored` ones stay.
    """
    if "manifest_path" in values:
        found = load([_not_standard_input(values["manifest_path"])])
        return resolve(found, values.get("environment"), option="environment")
    if stored and stored[0]["metadata"]["name"] != values.get("name"):
        stored = ()
    metadata = {(each["kind"], each["metadata"]["name"]): each["metadata"] for each in stored}

    def document(kind: str, name: object, spec: object) -> Document:
        kept = metadata.get((kind, name), {"name": name})
        return Document({"apiVersion": API_VERSION, "kind": kind, "metadata": kept, "spec": spec})

    documents = [
        document("Cluster", to_data(str, values.get("name")), to_data(ClusterSpec, values))
    ]
    for kind, (attribute, model) in _MAPS.items():
        members = values.get(attribute, {})
        if isinstance(members, Unknown):
            documents.append(document(kind, UNKNOWN, UNKNOWN))
            continue
        documents += [document(kind, name, to_data(model, members[name])) for name in members]
    return documents


def null_members(values: Values) -> list[Diagnostic]:
    """Refuse a null group: a variable that was left unset must not remove its machines."""
    fix = "Leave it out instead: { for name, one in ... : name => one if one != null }"
    paths = [
        (attribute, Key(name))
        for attribute, _ in _MAPS.values()
        if isinstance(members := values.get(attribute), dict)
        for name in members
        if members[name] is None
    ]
    return [Diagnostic(INVALID, f"{spell_path(path)}: is null.\n\n{fix}", path) for path in paths]


def to_values(stored: Stored) -> Values:
    cluster, *others = stored
    values: Values = from_data(ClusterSpec, cluster["spec"])
    for document in others:
        attribute, model = _MAPS[document["kind"]]
        member = from_data(model, document["spec"])
        values.setdefault(attribute, {})[document["metadata"]["name"]] = member
    return values


def respelled(stored: Any, written: Any, meant: Any) -> Any:
    """Return `stored`, but keep the user's spelling of each value that means the same.

    `written` has the values as the user wrote them, and `meant` has those in normal form.
    """
    if stored == meant:
        return written
    if all(isinstance(each, dict) for each in (stored, written, meant)):
        return {key: respelled(stored[key], written.get(key), meant.get(key)) for key in stored}
    if all(isinstance(each, list) for each in (stored, written, meant)):
        return [*map(respelled, stored, written, meant), *stored[len(written) :]]
    return stored


def services_digest(digests: Mapping[str, str]) -> Values:
    return {"services_digest": digest([digests])} if digests else {}


def digest(stored: Stored) -> str:
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()


def diagnostics(problems: Iterable[Problem], values: Values, summary: str) -> list[Diagnostic]:
    if "manifest_path" in values:
        return [Diagnostic(summary, str(problem), ("manifest_path",)) for problem in problems]
    return [diagnostic(problem, _path(problem), summary) for problem in problems]


def diagnostic(problem: Problem, path: Path, summary: str) -> Diagnostic:
    message, fix = in_hcl_terms(problem.message), in_hcl_terms(problem.fix)
    # Terraform points at no more than the top-level attribute.
    subject = f"{spell_path(path)}:" if path else "The cluster"
    return Diagnostic(summary, f"{subject} {message}.\n\n{fix}", path)


def _path(problem: Problem) -> Path:
    inner = problem.path[1:] if problem.path[:1] == ("spec",) else ()
    if problem.kind in _MAPS:
        attribute, model = _MAPS[problem.kind]
        return (attribute, Key(problem.name), *attribute_path(model, inner))
    return ("name",) if problem.path[:1] == ("metadata",) else attribute_path(ClusterSpec, inner)


def _not_standard_input(path: str) -> str:
    return "./-" if path == "-" else path
