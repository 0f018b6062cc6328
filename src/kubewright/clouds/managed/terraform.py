"""The `lifecycle` blocks that keep Terraform from replacing a cluster or resetting a setting."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import Settings
from kubewright.clouds.managed.overrides import Overrides
from kubewright.clouds.managed.settings import merged, nested, present
from kubewright.codegen.module import Code
from kubewright.graph.values import Map


def arguments(names: str, within: str = "") -> list[str]:
    """Split a list of argument names, which are those of the nested block `within`, if given."""
    return [f"{within}[0].{name}" if within else name for name in names.split()]


def ignoring(names: Iterable[str]) -> dict[str, Any]:
    return {"ignore_changes": list(map(Code, names))}


def cluster_lifecycle(cloud: ManagedCloud, ignored: Iterable[str]) -> dict[str, Any]:
    """Return the cluster's block. `ignored` has every argument whose change would replace it."""
    protected = {"prevent_destroy": True} if cloud.manifest.cluster.deletion_protection else {}
    return protected | ignoring(ignored)


def pool_lifecycle(ignored: Iterable[str]) -> dict[str, Any]:
    return {"create_before_destroy": True} | ignoring(ignored)


def with_arguments(
    body: Mapping[str, Any], ignored: Iterable[str], more: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """Add arguments, given by their dotted paths, and return the body and what is still ignored."""
    more = present(more)
    paths = [f"{_reference(path)}[" for path in more]
    left = [name for name in ignored if not any(each.startswith(f"{name}[") for each in paths)]
    return merged(body, nested(more)), left


def with_overrides(
    body: Mapping[str, Any], ignored: Iterable[str], overrides: Overrides, settings: Settings
) -> tuple[dict[str, Any], list[str]]:
    """Add the overrides.

    One that is fixed is ignored with its whole block, whose defaults are the provider's own.
    """
    found, left = dict(body), list(ignored)
    for path, value in settings.items():
        if not (key := overrides.key_of(path)):
            continue
        given = overrides.arguments({path: value})
        more = {k: Map(v) if isinstance(v, dict) else v for k, v in given.items()}
        found, tracked = with_arguments(found, left, more)
        if overrides.in_place(key):
            left = tracked
        else:
            left += [_reference(".".join(each.split(".")[:2])) for each in more]
    return found, list(dict.fromkeys(left))


def _reference(path: str) -> str:
    return path.replace(".", "[0].")
