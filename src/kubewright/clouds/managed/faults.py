"""Turn what a cloud would refuse of a spec into the manifest's problems."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from kubewright.errors import FieldPath, Problem
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.group import InstanceGroupSpec

Fault = tuple[FieldPath, str, str]
"""A path below `spec`, what is wrong there, and the fix."""


def as_problems(
    manifest: Manifest,
    of_cluster: Iterable[Fault],
    of_group: Callable[[InstanceGroupSpec], Iterator[Fault]],
) -> list[Problem]:
    faults: dict[str | None, Iterable[Fault]] = {None: of_cluster}
    faults |= {name: of_group(group) for name, group in manifest.groups.items()}
    return [
        manifest.problem(message, fix, path=("spec", *path), group=group)
        for group, found in faults.items()
        for path, message, fix in found
    ]
