"""Turn the clusters of Terraform's workspaces into one manifest, and say how to release them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kubewright.conversion.terraform_state import StateCluster, clusters_in, without_keys
from kubewright.errors import KubewrightError
from kubewright.spec.document import API_VERSION
from kubewright.spec.manifest import Manifest

Data = dict[str, Any]


def by_resource(files: Sequence[Path]) -> dict[str, list[StateCluster]]:
    """Return the clusters by their resource's address. Each file is named after its workspace."""
    found: dict[str, list[StateCluster]] = {}
    for file in files:
        for each in clusters_in(file, file.stem):
            listed = found.setdefault(each.resource.address, [])
            if any(other.environment == each.environment for other in listed):
                message = f"{file} is a second file for the workspace {each.environment}."
                raise KubewrightError(message, fix="Name each file after its workspace.")
            listed.append(each)
    return found


def check_names(names: Sequence[str]) -> None:
    for name in (name for name in names if names.count(name) > 1):
        raise KubewrightError(
            f"Two of the clusters are named {name}, and a state store holds one of each name.",
            fix="Check that each file is of another workspace. Or give each its own --state.",
        )


def file_stem(address: str) -> str:
    return re.sub(r"[^-\w]+", "-", address.removeprefix("module.")).strip("-")


def with_environments(manifests: Mapping[str, Manifest]) -> list[Data]:
    """Return what all workspaces share, and for each an Environment with the rest."""
    if len(manifests) == 1:
        return next(iter(manifests.values())).documents()
    clusters = {env: each.cluster.dump() for env, each in manifests.items()}
    groups = {env: {n: g.dump() for n, g in each.groups.items()} for env, each in manifests.items()}
    cluster, shared_groups = _shared(list(clusters.values())), _shared(list(groups.values()))
    # It names no cluster, since each environment names its own.
    name = next(iter(manifests.values())).name.partition("-")[0]
    documents = [_document("Cluster", name, cluster)]
    documents += [_document("InstanceGroup", group, spec) for group, spec in shared_groups.items()]
    for env, manifest in manifests.items():
        spec = {
            "clusterName": manifest.name,
            "cluster": _rest(clusters[env], cluster),
            "instanceGroups": _rest(groups[env], shared_groups),
        }
        documents.append(_document("Environment", env, {k: v for k, v in spec.items() if v}))
    return documents


def removed_blocks(clusters: Sequence[StateCluster]) -> str:
    """Return the blocks that take plain resources out of a state, and destroy nothing."""
    resources = (r for c in clusters if not c.kubestack_modules for r in (c.resource, *c.parts))
    return "\n".join(
        f"removed {{\n  from = {address}\n\n  lifecycle {{\n    destroy = false\n  }}\n}}\n"
        for address in sorted({without_keys(each.address) for each in resources})
    )


def kubestack_steps(cluster: StateCluster) -> str:
    """Return the commands that release a cluster's modules, and what nothing manages afterwards."""
    select = shlex.join(["terraform", "workspace", "select", cluster.workspace])
    backup = f"terraform state pull > {shlex.quote(f'{cluster.workspace}.backup.tfstate')}"
    remove = shlex.join(["terraform", "state", "rm", *cluster.kubestack_modules])
    left = "".join(f"\n  {each.address}" for each in cluster.unmanaged) or "\n  nothing"
    return (
        f"To release {cluster.name} from Kubestack, run:\n  {select}\n  {backup}\n  {remove}\n"
        "Then delete the calls of those modules, before Terraform runs again. Never destroy them.\n"
        f"These then stay as they are, and nothing manages them:{left}"
    )


def _shared(values: Sequence[Data]) -> Data:
    found = {}
    for key in (key for key in values[0] if all(key in each for each in values)):
        inner = [each[key] for each in values]
        if all(each == inner[0] for each in inner):
            found[key] = inner[0]
        elif all(isinstance(each, dict) for each in inner) and (common := _shared(inner)):
            found[key] = common
    return found


def _rest(whole: Data, shared: Data) -> Data:
    return {
        key: _rest(value, shared[key]) if key in shared else value
        for key, value in whole.items()
        if key not in shared or value != shared[key]
    }


def _document(kind: str, name: str, spec: Data) -> Data:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
