"""One cluster's documents, validated together."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kubewright.errors import FieldPath, InvalidInput, Problem
from kubewright.spec.document import API_VERSION, CLUSTER_LABEL, Document
from kubewright.spec.kops_forms import SCHEDULER_CONFIG, spelled_out
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.kinds import ALL_KINDS, KINDS
from kubewright.spec.model.roles import Role
from kubewright.spec.model.section import CONVERT, Section
from kubewright.spec.model.ssh import SSHCredentialSpec
from kubewright.spec.model.values import choose, describe
from kubewright.spec.names import MAX_CLUSTER_NAME, MAX_GROUP_NAME, name_fault
from kubewright.spec.validation.checks import CHECKS
from kubewright.spec.validation.checks.draft import Draft
from kubewright.spec.validation.reading import Reading
from kubewright.spec.versions import resolve_kubernetes_version

_NAME = ("metadata", "name")
_KindAndName = tuple[str, str]


@dataclass(frozen=True)
class Manifest:
    """A valid cluster. Make one with `build`."""

    name: str
    cluster: ClusterSpec
    groups: dict[str, InstanceGroupSpec]
    ssh_keys: dict[str, SSHCredentialSpec] = field(default_factory=dict)
    metadata: Mapping[_KindAndName, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    warnings: tuple[Problem, ...] = field(default=(), compare=False)
    sources: Mapping[_KindAndName, Document] = field(
        default_factory=dict, compare=False, repr=False
    )

    @property
    def node_groups(self) -> dict[str, InstanceGroupSpec]:
        """The groups whose machines join Kubernetes."""
        return {name: one for name, one in self.groups.items() if one.role is not Role.BASTION}

    @property
    def host_groups(self) -> dict[str, str]:
        """The group of each host that the spec names."""
        return {host: name for name, group in self.groups.items() for host in group.hosts}

    def documents(self) -> list[dict[str, Any]]:
        """Return what the user set, in normal form. `build` makes an equal manifest of it."""
        return [
            self._document("Cluster", self.name, self.cluster),
            *(self._document("InstanceGroup", *group) for group in self.groups.items()),
            *(self._document("SSHCredential", *key) for key in self.ssh_keys.items()),
        ]

    def problem(
        self, message: str, fix: str, *, path: FieldPath, group: str | None = None
    ) -> Problem:
        """Return a problem at a path like ("spec", "podCIDR"), in the Cluster or in a group."""
        kind, name = ("Cluster", self.name) if group is None else ("InstanceGroup", group)
        if source := self.sources.get((kind, name)):
            return source.problem(message, fix, path)
        return Problem(message, fix, kind, name, path)

    def _document(self, kind: str, name: str, spec: Section) -> dict[str, Any]:
        maps = {key: dict(value) for key, value in self.metadata.get((kind, name), {}).items()}
        if kind != "Cluster":
            maps = {"labels": {CLUSTER_LABEL: self.name} | maps.pop("labels", {})} | maps
        metadata = {"name": name, **maps}
        return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec.dump()}


def build(
    documents: Sequence[Document], *, pinned_version: str | None = None, complete: bool = True
) -> Manifest:
    """Validate one cluster's documents, or raise InvalidInput with every problem in them.

    `pinned_version` is the Kubernetes version that the cluster already runs. It stays valid
    after this release has stopped offering it. Unless `complete`, there may be more groups.
    """
    readings: list[Reading[Any]] = []
    problems: list[Problem] = []
    for document in map(spelled_out, documents):
        if document.kind in KINDS:
            readings.append(Reading(document, KINDS[document.kind]))
        else:
            problems += [*document.problems, _unknown_kind(document)]
    draft = _check(readings, complete and len(readings) == len(documents), pinned_version)
    if not problems and not any(reading.document.kind == "Cluster" for reading in readings):
        fix = "Add a document with kind: Cluster, or name the file that holds it."
        file = documents[0].file if documents else ""
        problems.append(Problem("the manifest has no Cluster", fix, file=file))
    problems += [problem for reading in readings for problem in reading.problems]
    if problems or draft is None:
        files = {file: rank for rank, file in enumerate(dict.fromkeys(d.file for d in documents))}
        raise InvalidInput(sorted(problems, key=lambda p: (files.get(p.file, 0), p.line or 0)))
    by_identity = {(one.document.kind, one.metadata.name): one for one in readings}
    return Manifest(
        name=draft.cluster.metadata.name,
        cluster=draft.cluster.spec,
        groups={name: draft.groups[name].spec for name in sorted(draft.groups)},
        ssh_keys={name: draft.credentials[name].spec for name in sorted(draft.credentials)},
        metadata={identity: _kept_metadata(one) for identity, one in by_identity.items()},
        warnings=tuple(warning for reading in readings for warning in reading.warnings),
        sources={identity: one.document for identity, one in by_identity.items()},
    )


def check_known(
    documents: Sequence[Document], *, pinned_version: str | None = None, complete: bool = True
) -> list[Problem]:
    """Raise the problems, and return the warnings, that no value for an UNKNOWN could cure."""
    readings: list[Reading[Any]] = [
        Reading(one, KINDS[one.kind]) for one in map(spelled_out, documents)
    ]
    _check(readings, complete, pinned_version)
    if problems := [problem for reading in readings for problem in reading.problems]:
        raise InvalidInput(problems)
    return [warning for reading in readings for warning in reading.warnings]


def written_version(documents: Sequence[Document]) -> str | None:
    """Return the exact release that the Cluster names.

    Where the stored cluster is not known, it counts as pinned: that cluster may be running it.
    """
    written = (each.text("spec", "kubernetesVersion") or "" for each in documents)
    exact = (re.fullmatch(r"v?(1\.[1-9][0-9]\.[0-9]+)", each) for each in written)
    return next((each[1] for each in exact if each), None)


def field_problems(documents: Sequence[Document]) -> list[Problem]:
    """Return what is wrong with each document by itself, for when they cannot be built together."""
    problems: list[Problem] = []
    for document in documents:
        if document.kind in KINDS:
            problems += Reading(document, KINDS[document.kind]).problems
        elif document.kind not in ALL_KINDS:
            problems += [*document.problems, _unknown_kind(document)]
    return problems


def _check(readings: list[Reading[Any]], complete: bool, pinned: str | None) -> Draft | None:
    """Run every check across documents. Without exactly one Cluster there is no draft."""
    by_kind = {kind: [one for one in readings if one.document.kind == kind] for kind in KINDS}
    clusters = by_kind["Cluster"]
    if len(clusters) > 1:
        for extra in clusters[1:]:
            message = f"is a second Cluster{_after(clusters[0].document)}"
            extra.report((), message, "Give one cluster's documents at a time.")
        return None
    named = _by_name(clusters, MAX_CLUSTER_NAME)
    groups = _by_name(by_kind["InstanceGroup"], MAX_GROUP_NAME)
    credentials = _by_name(by_kind["SSHCredential"], MAX_GROUP_NAME)
    if not clusters:
        return None
    if named and clusters[0].is_valid(*_NAME):
        _check_cluster_labels(readings, clusters[0].metadata.name)
    complete = complete and len(groups) == len(by_kind["InstanceGroup"])
    draft = Draft(clusters[0], groups, credentials, complete)
    _check_version(draft.cluster, pinned)
    for check in CHECKS:
        check(draft)
    return draft


def _by_name(readings: list[Reading[Any]], limit: int) -> dict[str, Reading[Any]]:
    named: dict[str, Reading[Any]] = {}
    for reading in readings:
        if not reading.is_valid(*_NAME):
            continue
        name = reading.metadata.name
        if name in named:
            message = f"is defined again{_after(named[name].document)}"
            reading.report(_NAME, message, "Rename or remove one of them.")
            continue
        if fault := name_fault(name, limit):
            reading.reject(_NAME, *fault)
        named[name] = reading
    return named


def _after(first: Document) -> str:
    return f", after {first.file}:{first.line(())}" if first.lines else ""


def _unknown_kind(document: Document) -> Problem:
    kind = document.data.get("kind")
    if kind == "Environment":
        return document.problem("cannot be stored", "Choose it with --env.", ("kind",))
    message = "is required" if kind is None else f"{describe(kind)} is not a kind of document"
    fix = choose(kind, ALL_KINDS)
    if kind == SCHEDULER_CONFIG:
        message = "needs one Cluster beside it, which has no kubeScheduler.config of its own"
        fix = "Keep one of them, and give it together with the Cluster."
    elif is_additional_object(document):
        fix = f"Objects for the cluster belong in one of `services`. {CONVERT}"
    return replace(document.problem(message, fix, ("kind",)), kind="")


def is_additional_object(document: Document) -> bool:
    """Return whether it is a Kubernetes object, which kOps would apply to the cluster."""
    version = document.text("apiVersion") or API_VERSION
    return document.kind not in ("", SCHEDULER_CONFIG, *ALL_KINDS) and not version.startswith(
        ("kops", "kubewright")
    )


def _check_cluster_labels(readings: list[Reading[Any]], cluster: str) -> None:
    for reading in readings:
        label = reading.metadata.labels.get(CLUSTER_LABEL, cluster)
        if label != cluster:
            message = f"names the cluster {describe(label)}, but this is {cluster}"
            fix = f"Change it to {cluster}, or remove the label."
            reading.report(("metadata", "labels", CLUSTER_LABEL), message, fix)


def _check_version(cluster: Reading[ClusterSpec], pinned: str | None) -> None:
    if cluster.is_valid("spec", "cloudProvider"):
        spec = cluster.spec
        try:
            resolve_kubernetes_version(spec.cloud_provider, spec.kubernetes_version, pinned)
        except InvalidInput as error:
            for problem in error.problems:
                cluster.report(problem.path, problem.message, problem.fix)


def _kept_metadata(reading: Reading[Any]) -> dict[str, Any]:
    kept = reading.metadata.dump()
    # This label says nothing that the manifest's name does not, so it is no part of equality.
    kept.get("labels", {}).pop(CLUSTER_LABEL, None)
    return {key: value for key, value in kept.items() if key != "name" and value}
