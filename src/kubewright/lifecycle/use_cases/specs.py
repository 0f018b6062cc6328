"""Read and change stored specs. Nothing here changes a cloud."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from dataclasses import replace as with_fields
from typing import Any, Literal

from kubewright.errors import Conflict, InvalidInput, KubewrightError, NotFound, Problem
from kubewright.events import Notice
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import resolved_cluster
from kubewright.lifecycle.stored.records import checked, save, stored_manifest
from kubewright.lifecycle.stored.renderings import digests
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.defaults import with_defaults
from kubewright.spec.document import CLUSTER_LABEL, Document
from kubewright.spec.loader import parse
from kubewright.spec.manifest import Manifest, build, field_problems
from kubewright.spec.model.kinds import KINDS
from kubewright.spec.names import MAX_CLUSTER_NAME, name_fault
from kubewright.store.cluster import ClusterStore
from kubewright.store.record import Record

_NAME = ("metadata", "name")
_LABEL = ("metadata", "labels", CLUSTER_LABEL)
_VERSION = "kubernetesVersion"

_Rule = Callable[[ClusterStore, Document, Mapping[str, Any] | None], Problem | None]
"""Says what is wrong with writing a document, given the one that the store has in its place."""


@dataclass(frozen=True)
class Written:
    cluster: str
    kind: str
    name: str
    outcome: Literal["created", "changed", "unchanged"]


def read(context: Context, cluster: str) -> list[dict[str, Any]]:
    """Return a cluster's documents, the Cluster first. kOps' own come as they are, unchecked."""
    store = context.state.cluster(cluster)
    if not store.made_by_kops():
        return _shown(store.read())
    config, *groups = store.kops_documents()
    documents = parse(config, f"{store.url}/config")
    if not documents or documents[0].kind != "Cluster":
        raise KubewrightError(
            f"{store.url}/config, where kOps keeps a cluster's spec, holds no Cluster.",
            fix="Restore it from a backup, or move the directory out of the store.",
        )
    documents += [one for text in groups for one in parse(text, f"{store.url}/instancegroup/*")]
    return [document.data for document in documents]


def read_full(context: Context, cluster: str) -> list[dict[str, Any]]:
    """Return the stored documents with the default of each field that they leave out."""
    documents = read(context, cluster)
    manifest = stored_manifest(context.state.cluster(cluster).read())
    cloud = manifest.cluster.cloud_provider
    for document in documents:
        kind, name = _identity(Document(document))
        if section := {"Cluster": manifest.cluster, "InstanceGroup": manifest.groups.get(name)}.get(
            kind
        ):
            document["spec"] = document["spec"] | with_defaults(section, cloud)
    return documents


def read_for_edit(context: Context, cluster: str, group: str | None = None) -> dict[str, Any]:
    documents = _shown(context.state.cluster(cluster).read())
    return documents[0] if group is None else pick_groups(documents, [group])[0]


def pick_groups(documents: Sequence[dict[str, Any]], names: Sequence[str]) -> list[dict[str, Any]]:
    """Return the named groups among a cluster's documents or, with no names, all of them."""
    groups = {Document(one).name: one for one in documents if one.get("kind") == "InstanceGroup"}
    if missing := [name for name in names if name not in groups]:
        raise NotFound(
            f"The cluster {Document(documents[0]).name} has no group {', '.join(missing)}.",
            fix=f"Its groups: {', '.join(groups) or 'none'}.",
        )
    return [groups[name] for name in dict.fromkeys(names or groups)]


def create(
    context: Context,
    documents: Sequence[Document],
    cluster: str | None = None,
    default: str | None = None,
) -> list[Written]:
    """Store documents that are new. See `by_cluster` for `cluster` and `default`."""
    return _write(context, by_cluster(documents, cluster, default), _must_be_new, "create")


def replace(
    context: Context,
    documents: Sequence[Document],
    cluster: str | None = None,
    default: str | None = None,
    *,
    force: bool = False,
) -> list[Written]:
    """Store documents in place of those with their names. The rest of a cluster stays."""
    rule: _Rule = (lambda store, document, stored: None) if force else _must_exist
    return _write(context, by_cluster(documents, cluster, default), rule, "replace")


def edit(
    context: Context, cluster: str, original: dict[str, Any], edited: Sequence[Document]
) -> Written:
    """Store a new version of what `read_for_edit` gave, unless that has changed since."""
    kind, name = _identity(Document(original))
    if [_identity(document) for document in edited] != [(kind, name)]:
        message = f"an edit must leave one document, the {kind} {name}"
        fix = "Set the kind and the name back. Add documents with `kubewright create -f`."
        problem = edited[-1].problem(message, fix, _NAME) if edited else Problem(message, fix)
        raise InvalidInput([problem])

    def must_be_as_read(store: ClusterStore, _: Document, stored: object) -> None:
        if stored != original:
            raise Conflict(
                f"The {kind} {name} changed in {store.url} during the edit.",
                fix="Compare your edit with what `kubewright get -o yaml` shows now.",
            )

    return _write(context, {cluster: list(edited)}, must_be_as_read, "edit")[0]


def check_new(context: Context, cluster: str, documents: Sequence[Document]) -> Manifest:
    """Raise what `create` would raise, and write nothing."""
    return _merged(context.state.cluster(cluster), documents, _must_be_new)[0]


def is_stored(context: Context, manifest: Manifest) -> bool:
    """Return whether the store has exactly this spec."""
    store = context.state.cluster(manifest.name)
    record = None if store.made_by_kops() else store.find()
    return record is not None and record.documents == manifest.documents()


def whole_cluster(
    context: Context, documents: Sequence[Document], cluster: str | None = None
) -> tuple[str, list[Document]]:
    """Return the name of the one cluster that `documents` describe, and the documents to apply."""
    clusters = [document for document in documents if document.kind == "Cluster"]
    if len(clusters) != 1 or name_fault(clusters[0].name, MAX_CLUSTER_NAME):
        # This raises, with every other problem that the documents have.
        build(documents)
    name = clusters[0].name
    if cluster not in (None, name):
        other = _other_cluster(clusters[0], _NAME, name, cluster)
        raise InvalidInput([other, *field_problems(documents)])
    record = context.state.cluster(name).find()
    return name, [_without_shown_version(document, record) for document in documents]


def by_cluster(
    documents: Sequence[Document], cluster: str | None, default: str | None
) -> dict[str, list[Document]]:
    """Sort documents by cluster. If `cluster` is given, they must all be of that one.

    One without a label belongs to `cluster`, else to the only Cluster among the documents,
    else, if there is none, to `default`.
    """
    given = list(dict.fromkeys(one.name for one in documents if one.kind == "Cluster"))
    if len(given) == 1 and name_fault(given[0], MAX_CLUSTER_NAME):
        build(documents)
    if not given and any(one.kind not in KINDS for one in documents):
        # It may be a mistyped Cluster, so the others cannot be blamed for having none.
        raise InvalidInput(field_problems(documents))
    owner = cluster or (given[0] if len(given) == 1 else None if given else default)
    grouped: dict[str, list[Document]] = {}
    problems = []
    for document in documents:
        is_cluster = document.kind == "Cluster"
        path = _NAME if is_cluster else _LABEL
        name = document.name if is_cluster else document.cluster or owner
        if name is None:
            fix = "Add this label, or name the cluster with --name."
            problems.append(document.problem("does not say which cluster it is of", fix, path))
        elif fault := name_fault(name, MAX_CLUSTER_NAME):
            problems.append(document.problem(*fault, path))
        elif cluster not in (None, name):
            problems.append(_other_cluster(document, path, name, cluster))
        else:
            grouped.setdefault(name, []).append(document)
    if problems:
        raise InvalidInput(problems + field_problems(documents))
    return grouped


def _write(
    context: Context, grouped: Mapping[str, list[Document]], rule: _Rule, purpose: str
) -> list[Written]:
    stores = {name: context.state.cluster(name) for name in grouped}
    # First without the locks, because taking one writes to the store.
    rendered = {
        name: resolved_cluster(context, record, manifest).rendering(lenient=True).rendered
        if manifest.cluster.services
        else {}
        for name, (manifest, record) in _merged_all(stores, grouped, rule).items()
        if any(document.kind == "Cluster" for document in grouped[name])
    }
    written = []
    with ExitStack() as locks:
        for store in stores.values():
            locks.enter_context(store.lock(purpose))
        for name, (manifest, record) in _merged_all(stores, grouped, rule).items():
            saved = save(stores[name], manifest, record, rendered.get(name))
            written += [_written(document, record, saved) for document in grouped[name]]
            for warning in manifest.warnings:
                context.listener(Notice(str(warning), warning=True))
    return written


def _merged_all(
    stores: Mapping[str, ClusterStore], grouped: Mapping[str, list[Document]], rule: _Rule
) -> dict[str, tuple[Manifest, Record | None]]:
    merged = {}
    problems: list[Problem] = []
    for name, store in stores.items():
        try:
            merged[name] = _merged(store, grouped[name], rule)
        except InvalidInput as error:
            problems += error.problems
    if problems:
        raise InvalidInput(problems)
    return merged


def _merged(
    store: ClusterStore, documents: Sequence[Document], rule: _Rule
) -> tuple[Manifest, Record | None]:
    """Return the spec that results from laying `documents` over the stored ones."""
    record = store.find()
    if record is None and not any(document.kind == "Cluster" for document in documents):
        orphans = [_orphan(store, document) for document in documents]
        raise InvalidInput(orphans + field_problems(documents))
    shown = _by_identity(_shown(record) if record else [])
    problems = [
        problem
        for document in documents
        if document.kind in KINDS
        and (problem := rule(store, document, shown.get(_identity(document))))
    ]
    given = set(map(_identity, documents))
    stored = _by_identity(record.documents if record else [])
    kept = [Document(data, store.url) for key, data in stored.items() if key not in given]
    if taken := [problem for problem in problems if problem.kind == "Cluster"]:
        # The documents are then judged by themselves, as the new cluster that they were meant for.
        problems, kept, record = taken, [], None
    try:
        manifest = checked([*kept, *(_without_shown_version(d, record) for d in documents)], record)
    except InvalidInput as error:
        raise InvalidInput([*problems, *error.problems]) from None
    if problems:
        raise InvalidInput(problems)
    return manifest, record


def _must_be_new(store: ClusterStore, document: Document, stored: object) -> Problem | None:
    if stored is None:
        return None
    fix = "Change it with `kubewright apply`, `edit` or `replace`, or choose another name."
    return document.problem(f"already exists at {store.url}", fix, _NAME)


def _must_exist(store: ClusterStore, document: Document, stored: object) -> Problem | None:
    if stored is not None:
        return None
    return document.problem(f"does not exist at {store.url}", "Add --force to create it.", _NAME)


def _orphan(store: ClusterStore, document: Document) -> Problem:
    fix = "Check the cluster's name and the store, or give the Cluster along with it."
    return document.problem(f"there is no cluster {store.name} at {store.url}", fix, _LABEL)


def _other_cluster(
    document: Document, path: tuple[str, ...], name: str, desired: str | None
) -> Problem:
    message = f"names the cluster {name}, but the command names {desired}"
    return document.problem(message, "Make them agree, or leave out --name.", path)


def _written(document: Document, before: Record | None, after: Record) -> Written:
    identity = _identity(document)
    old = _by_identity(before.documents if before else []).get(identity)
    if old is None:
        return Written(after.name, *identity, "created")
    same = old == _by_identity(after.documents)[identity]
    same = same and (document.kind != "Cluster" or digests(before) == digests(after))
    return Written(after.name, *identity, "unchanged" if same else "changed")


def _identity(document: Document) -> tuple[str, str]:
    return document.kind, document.name or ("admin" if document.kind == "SSHCredential" else "")


def _by_identity(documents: Sequence[dict[str, Any]]) -> dict[tuple[str, str], dict[str, Any]]:
    return {_identity(Document(data)): data for data in documents}


def _shown(record: Record) -> list[dict[str, Any]]:
    documents = copy.deepcopy(record.documents)
    if has_feature(record.cloud, Feature.SELF_MANAGED):
        documents[0]["spec"].setdefault(_VERSION, record.status.kubernetes)
    return documents


def _without_shown_version(document: Document, record: Record | None) -> Document:
    """Undo `_shown`, so that handing back what was read is no change."""
    spec = document.data.get("spec")
    if (
        record is None
        or not has_feature(record.cloud, Feature.SELF_MANAGED)
        or document.kind != "Cluster"
        or _VERSION in record.documents[0]["spec"]
        or not isinstance(spec, dict)
        or spec.get(_VERSION) != record.status.kubernetes
    ):
        return document
    rest = {key: value for key, value in spec.items() if key != _VERSION}
    return with_fields(document, data=document.data | {"spec": rest})
