"""Environments: variants of one cluster, each laid over the one that it inherits."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from kubewright.errors import FieldPath, InvalidInput, Problem
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.document import API_VERSION, CLUSTER_LABEL, Document
from kubewright.spec.manifest import field_problems
from kubewright.spec.model.kinds import KINDS, Environment, EnvironmentSpec
from kubewright.spec.model.values import choose, describe
from kubewright.spec.names import MAX_CLUSTER_NAME, name_fault
from kubewright.spec.validation.reading import Reading
from kubewright.spec.validation.unsupported_fields import set_aside

_Layer = Reading[EnvironmentSpec]
_NAME = ("metadata", "name")


def is_identity_label(field: str) -> bool:
    """Return whether a field is one of the labels that name a cluster's environment."""
    return bool(re.fullmatch(r"spec\.(cloud|node)Labels\.kubewright.(name|environment)", field))


def resolve(
    documents: Sequence[Document], chosen: str | None, *, option: str = "--env"
) -> list[Document]:
    """Return the documents of the chosen environment's cluster.

    `option` is how the user chooses.
    """
    base = [each for each in documents if each.kind != "Environment"]
    layers = _layers([each for each in documents if each.kind == "Environment"])
    file = documents[0].file if documents else ""
    if not layers and chosen is None:
        return base
    # It may be a mistyped Cluster or Environment, which would explain all else.
    if foreign := [each for each in base if each.kind not in KINDS]:
        raise InvalidInput(field_problems(foreign))
    if not layers:
        message, fix = f"has no environments, so no {describe(chosen)}", f"Leave out {option}."
    elif chosen is None:
        message, fix = "has environments", f"Choose one with {option}: {', '.join(layers)}."
    elif chosen not in layers:
        message, fix = f"has no environment {describe(chosen)}", choose(chosen, layers)
    elif sum(each.kind == "Cluster" for each in base) != 1:
        message, fix = "needs exactly one Cluster", "Give the one that its environments vary."
    else:
        return _variant(base, _lineage(layers, chosen))
    raise InvalidInput([Problem(f"the manifest {message}", fix, file=file)])


def _layers(documents: Sequence[Document]) -> dict[str, _Layer]:
    readings: list[_Layer] = [Reading(each, Environment) for each in documents]
    layers: dict[str, _Layer] = {}
    for layer in readings:
        if layer.is_valid(*_NAME) and layers.setdefault(layer.metadata.name, layer) is not layer:
            layer.report(_NAME, "is defined again", "Rename or remove one of them.")
    circling: set[str] = set()
    named: dict[str, str] = {}
    for name, layer in layers.items():
        if (given := layer.spec.cluster_name) is not None:
            if fault := name_fault(given, MAX_CLUSTER_NAME):
                layer.report(("spec", "clusterName"), *fault)
            elif named.setdefault(given, name) != name:
                message = f"is the cluster of environment {named[given]} too"
                layer.report(("spec", "clusterName"), message, "Give each a cluster of its own.")
        parent, path = layer.spec.inherits, ("spec", "inherits")
        names = [each.metadata.name for each in reversed(_lineage(layers, name))]
        if parent is not None and parent not in layers:
            layer.report(path, f"{describe(parent)} is not an environment", choose(parent, layers))
        elif layers[names[-1]].spec.inherits == name and name not in circling:
            circling.update(names)
            fix = f"Remove one of these links. The environments: {', '.join(layers)}."
            layer.report(path, f"goes in a circle: {' -> '.join([*names, name])}", fix)
    if problems := [problem for layer in readings for problem in layer.problems]:
        raise InvalidInput(problems)
    return layers


def _lineage(layers: Mapping[str, _Layer], name: str | None) -> list[_Layer]:
    """Return an environment and those that it inherits, the earliest ancestor first."""
    found: dict[str, _Layer] = {}
    while name is not None and name in layers and name not in found:
        found[name] = layers[name]
        name = layers[name].spec.inherits
    return list(found.values())[::-1]


def _variant(base: list[Document], lineage: Sequence[_Layer]) -> list[Document]:
    (cluster,) = (each for each in base if each.kind == "Cluster")
    others = [each for each in base if each is not cluster]
    original, clouds = cluster.name, {_cloud(cluster)}
    for layer in lineage:
        if layer.spec.cluster is not None:
            cluster = _laid_over(cluster, layer.document, ("spec", "cluster"))
            clouds.add(_cloud(cluster))
        others = _with_groups(others, layer)
    if not original:
        return [cluster, *others]
    first, dot, rest = original.partition(".")
    environment = lineage[-1].metadata.name
    given = lineage[-1].spec.cluster_name
    name = given or f"{first}-{environment}{dot}{rest}"
    identity = {"name": first, "environment": environment}
    # Google and Azure allow no slash in a label's key.
    tags = {"cloudLabels": {f"kubewright-{key}": value for key, value in identity.items()}}
    labels = {"nodeLabels": {f"kubewright/{key}": value for key, value in identity.items()}}
    # A cluster with a name of its own may have been imported, and labels would change it.
    has_tags = not given and has_feature(_cloud(cluster), Feature.CLOUD_LABELS)
    result = [_with(cluster, {"metadata": {"name": name}, "spec": tags if has_tags else {}})]
    result += [
        _with(one, {"spec": labels}) if _is_group(one) and not given else one for one in others
    ]
    renamed = {"metadata": {"labels": {CLUSTER_LABEL: name}}}
    result = [_with(one, renamed) if one.cluster == original else one for one in result]
    if len(clouds - {None}) > 1:
        return [set_aside(one, _cloud(cluster)) if one.kind in KINDS else one for one in result]
    return result


def _with_groups(documents: list[Document], layer: _Layer) -> list[Document]:
    for name, spec in layer.spec.instance_groups.items():
        path = ("spec", "instanceGroups", name)
        found = [each for each in documents if _is_group(each) and each.name == name]
        if spec is None and not found:
            groups = [each.name for each in documents if _is_group(each)]
            fix = choose(name, groups) if groups else "Remove this line."
            raise InvalidInput([layer.document.problem("removes no group", fix, path)])
        new = {"apiVersion": API_VERSION, "kind": "InstanceGroup", "metadata": {"name": name}}
        documents = [each for each in documents if each not in found]
        if spec is not None:
            found = found or [
                Document(new, layer.document.file, origins={(): (layer.document, path)})
            ]
            documents += [_laid_over(each, layer.document, path) for each in found]
    return documents


def _laid_over(document: Document, layer: Document, start: FieldPath) -> Document:
    """Return `document`, with the part of `layer` at `start` merged into its spec."""
    origins = dict(document.origins)

    def merged(under: Any, over: Any, path: FieldPath) -> Any:
        if not (isinstance(under, Mapping) and isinstance(over, Mapping)):
            for inner in [each for each in origins if each[: len(path)] == path]:
                del origins[inner]
            origins[path] = (layer, start + path[1:])
            return over
        # A null that removes nothing stays, so that a misspelt name is reported.
        removed = {key for key in over if over[key] is None and key in under}
        changed = {key: merged(under.get(key), over[key], (*path, key)) for key in over}
        return {key: value for key, value in {**under, **changed}.items() if key not in removed}

    part: Any = layer.data
    for key in start:
        part = part[key]
    spec = merged(document.data.get("spec"), part, ("spec",))
    return replace(document, data=document.data | {"spec": spec}, origins=origins)


def _with(document: Document, additions: Mapping[str, Any]) -> Document:
    def added(under: Any, over: Any) -> Any:
        if under is None or not isinstance(over, Mapping):
            return over
        # A value of the wrong type stays, to be reported.
        if not isinstance(under, Mapping):
            return under
        return {**under, **{key: added(under.get(key), over[key]) for key in over}}

    return replace(document, data=added(document.data, additions))


def _is_group(document: Document) -> bool:
    return document.kind == "InstanceGroup"


def _cloud(cluster: Document) -> str | None:
    return cluster.text("spec", "cloudProvider")
