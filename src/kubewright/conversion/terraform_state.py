"""Find the managed clusters in the output of `terraform show -json`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubewright.errors import KubewrightError
from kubewright.spec.names import valid_name

_SHOW = "Write it with `terraform show -json > WORKSPACE.json`."
_OVH = "ovh_cloud_project_kube"
# For each cluster's type: its cloud, and the types of the parts that an import takes over.
_TYPES = {
    "aws_eks_cluster": (
        "eks",
        "aws_eks_node_group aws_eks_addon aws_eks_access_entry aws_eks_access_policy_association",
    ),
    "google_container_cluster": ("gke", "google_container_node_pool"),
    "azurerm_kubernetes_cluster": ("aks", "azurerm_kubernetes_cluster_node_pool"),
    _OVH: ("ovh", f"{_OVH}_nodepool {_OVH}_iprestrictions {_OVH}_oidc {_OVH}_log_subscription"),
}
_OWNER_KEYS = ("cluster_name", "cluster", "kubernetes_cluster_id", "kube_id")
_INSTANCE_KEY = re.compile(r'\[(\d+|"(?:[^"\\]|\\.)*")\]')


@dataclass(frozen=True)
class Resource:
    address: str
    module: str
    """Its module's address, or nothing in the root module."""
    type: str
    values: Mapping[str, Any]

    @property
    def is_kubestacks(self) -> bool:
        """Whether it carries the labels that Kubestack's modules give to what they create."""
        return bool(self.module and re.search("kubestack.com[-/]cluster_", json.dumps(self.values)))

    def is_within(self, module: str) -> bool:
        return f"{self.module}.".startswith(f"{module}.")


@dataclass(frozen=True, eq=False)
class StateCluster:
    workspace: str
    resource: Resource
    parts: tuple[Resource, ...]
    """Its node pools, and the other resources that become part of its spec."""
    everything: tuple[Resource, ...]
    """All resources of its workspace."""

    @property
    def name(self) -> str:
        return str(self.resource.values["name"])

    @property
    def environment(self) -> str:
        return valid_name(self.workspace.replace(".", "-"), 32)

    @property
    def cloud_id(self) -> str:
        """Its id, on the one cloud that lets several clusters share a name."""
        return str(self.resource.values["id"]) if self.resource.type == _OVH else ""

    @property
    def place(self) -> dict[str, Any]:
        """The fields that say where it is."""
        values, cloud = self.resource.values, _TYPES[self.resource.type][0]
        match cloud:
            case "eks":
                found = {"region": values["arn"].split(":")[3]}
            case "gke":
                found = {"project": values["project"], "region": values["location"]}
            case "aks":
                found = {"aks.subscriptionID": values["id"].split("/")[2]}
                found["aks.resourceGroup"] = values["resource_group_name"]
            case _:
                found = {"project": values["service_name"], "region": values["region"]}
        protected = {"deletionProtection": True} if values.get("deletion_protection") else {}
        return {"cloudProvider": cloud} | found | protected

    @property
    def kubestack_modules(self) -> list[str]:
        """The calls of Kubestack's modules that made it and its pools, if they did."""
        own = self.resource.module
        if not (own and any(r.is_kubestacks and r.is_within(own) for r in self.everything)):
            return []
        return sorted({own, *(p.module for p in self.parts if p.module and not p.is_within(own))})

    @property
    def unmanaged(self) -> list[Resource]:
        """What those modules have that no field of the spec takes over."""
        modules, taken = self.kubestack_modules, (self.resource, *self.parts)
        return [r for r in self.everything if r not in taken and any(map(r.is_within, modules))]


def without_keys(address: str) -> str:
    """Return an address as a `removed` block takes it, with no index of count or for_each."""
    return _INSTANCE_KEY.sub("", address)


def clusters_in(file: Path, workspace: str) -> list[StateCluster]:
    try:
        # From bytes, so that it may be in UTF-16, as PowerShell writes it.
        data = json.loads(file.read_bytes())
    except OSError as error:
        raise KubewrightError(f"Cannot read {file}: {error.strerror}.", fix=_SHOW) from None
    except (ValueError, RecursionError) as error:
        raise KubewrightError(f"{file} is not JSON: {error}.", fix=_SHOW) from None
    if not isinstance(data, dict) or "format_version" not in data or "planned_values" in data:
        is_state = isinstance(data, dict) and "lineage" in data
        what = "is a state file, and not" if is_state else "is not"
        raise KubewrightError(
            f"{file} {what} what `terraform show -json` prints of a state.", fix=_SHOW
        )
    try:
        everything = tuple(_resources(data.get("values", {}).get("root_module", {})))
        found = [
            StateCluster(workspace, each, tuple(_parts(each, everything)), everything)
            for each in everything
            if each.type in _TYPES
        ]
        for each in found:
            _ = each.name, each.place, each.cloud_id
    except (AttributeError, LookupError, TypeError):
        raise KubewrightError(f"{file} lacks a part of its resources.", fix=_SHOW) from None
    if not found:
        raise KubewrightError(
            f"{file} has no resource of the types {', '.join(_TYPES)}.",
            fix="Check that Terraform had the right directory and workspace.",
        )
    return found


def _resources(module: Mapping[str, Any]) -> Iterator[Resource]:
    for each in module.get("resources", ()):
        if each["mode"] == "managed" and "deposed_key" not in each:
            yield Resource(each["address"], module.get("address", ""), each["type"], each["values"])
    for child in module.get("child_modules", ()):
        yield from _resources(child)


def _parts(cluster: Resource, everything: tuple[Resource, ...]) -> Iterator[Resource]:
    names = (cluster.values["name"], cluster.values.get("id"))
    for each in everything:
        named = any(each.values.get(key) in names for key in _OWNER_KEYS if each.values.get(key))
        # Two clusters of one name differ in their region.
        places = (
            (each.values.get(k), cluster.values.get(k)) for k in ("location", "region", "project")
        )
        near = all(ours == theirs for ours, theirs in places if ours and theirs)
        if each.type in _TYPES[cluster.type][1].split() and named and near:
            yield each
