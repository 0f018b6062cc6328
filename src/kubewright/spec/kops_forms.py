"""Rewrite what a manifest says indirectly, before it is validated and stored."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

from kubewright.errors import FieldPath
from kubewright.spec.document import UNKNOWN, Document
from kubewright.spec.model.cluster import IPV6_CLUSTER, ClusterSpec

ADDON_SERVICE = re.compile(r"addons-[0-9]+")
"""The names of the services that `addons` becomes."""
SCHEDULER_CONFIG = "KubeSchedulerConfiguration"
_IPV6_SERVICES = "fd00:5e4f:ce::/108"


def spelled_out(document: Document) -> Document:
    """Return the document with derived CIDRs, `addons` as services, and whole host paths."""
    if document.kind != "Cluster" or not isinstance(document.data.get("spec"), dict):
        return document
    return _with_host_paths(_with_addon_services(_with_pod_cidr(_with_service_cidr(document))))


def _with_host_paths(document: Document) -> Document:
    """Resolve each mount's hostPath, since a later command has only the stored spec."""
    spec = document.data["spec"]
    if not isinstance(local := spec.get("local"), dict) or not isinstance(
        local.get("mounts"), list
    ):
        return document
    file = Path(document.origin(("spec", "local", "mounts"))[0].file)

    def resolved(mount: Any) -> Any:
        written = mount.get("hostPath") if isinstance(mount, dict) else None
        if not (file.is_file() and isinstance(written, str) and written.strip()):
            return mount
        path = Path.home() / written[2:] if written.startswith("~/") else file.parent / written
        return mount | {"hostPath": os.path.normpath(path.absolute())}

    mounts = list(map(resolved, local["mounts"]))
    return _rewritten(document, spec | {"local": local | {"mounts": mounts}}, {})


def _with_service_cidr(document: Document) -> Document:
    spec = document.data["spec"]
    if spec.get("nonMasqueradeCIDR") != IPV6_CLUSTER or spec.get("serviceClusterIPRange"):
        return document
    return _rewritten(document, spec | {"serviceClusterIPRange": _IPV6_SERVICES}, {})


def with_scheduler_config(documents: Sequence[Document]) -> list[Document]:
    """Move a KubeSchedulerConfiguration into the Cluster, where there is one of each."""
    clusters = [
        e for e in documents if e.kind == "Cluster" and isinstance(e.data.get("spec"), dict)
    ]
    configs = [each for each in documents if each.kind == SCHEDULER_CONFIG]
    if len(clusters) != 1 or len(configs) != 1:
        return list(documents)
    (cluster,), (config,) = clusters, configs
    spec = cluster.data["spec"]
    if not isinstance(section := spec.get("kubeScheduler") or {}, dict) or section.get("config"):
        return list(documents)
    settings = {k: v for k, v in config.data.items() if k not in ("apiVersion", "kind", "metadata")}
    merged = replace(
        _rewritten(cluster, spec | {"kubeScheduler": section | {"config": settings}}, {}),
        origins={**cluster.origins, ("spec", "kubeScheduler", "config"): config.origin(("kind",))},
        problems=cluster.problems + config.problems,
    )
    return [merged if each is cluster else each for each in documents if each is not config]


def _with_pod_cidr(document: Document) -> Document:
    """Give pods the upper half of nonMasqueradeCIDR, as kOps does, unless it has the default."""
    spec, defaults = document.data["spec"], ClusterSpec.model_fields
    if spec.get("podCIDR") is not None or not isinstance(spec.get("nonMasqueradeCIDR"), str):
        return document
    # A CIDR that is malformed is reported with its own field.
    with suppress(ValueError):
        whole = IPv4Network(spec["nonMasqueradeCIDR"])
        vpc = IPv4Network(spec.get("networkCIDR") or defaults["network_cidr"].default)
        if not whole.overlaps(vpc) and not IPv4Network(defaults["pod_cidr"].default).subnet_of(
            whole
        ):
            *_, upper = whole.subnets()
            origins: dict[FieldPath, FieldPath] = {
                ("spec", "podCIDR"): ("spec", "nonMasqueradeCIDR")
            }
            return _rewritten(document, spec | {"podCIDR": str(upper)}, origins)
    return document


def _with_addon_services(document: Document) -> Document:
    spec = dict(document.data["spec"])
    addons, services = spec.pop("addons", None), spec.get("services") or {}
    if not addons or not isinstance(addons, list) or not isinstance(services, dict):
        return document
    if any(not isinstance(each, dict) or set(each) != {"manifest"} for each in addons):
        return document
    added = {f"addons-{n}": {"channel": each["manifest"]} for n, each in enumerate(addons, 1)}
    if any(each["manifest"] in (None, UNKNOWN) for each in addons):
        return document
    origins: dict[FieldPath, FieldPath] = {
        ("spec", "services", name, "channel"): ("spec", "addons", index, "manifest")
        for index, name in enumerate(added)
    }
    clashes = tuple(
        document.problem("is the name that one of addons gets", "Rename it.", path[:3])
        for path in origins
        if path[2] in services
    )
    rewritten = _rewritten(document, spec | {"services": services | added}, origins)
    return replace(rewritten, problems=document.problems + clashes)


def _rewritten(
    document: Document, spec: dict[str, Any], origins: dict[FieldPath, FieldPath]
) -> Document:
    """Return the document with another spec. Problems at `origins` point to what was written."""
    written = {path: document.origin(source) for path, source in origins.items()}
    data = document.data | {"spec": spec}
    return replace(document, data=data, origins={**document.origins, **written})


def with_addons(spec: dict[str, Any]) -> dict[str, Any]:
    """Return a stored spec with the `addons` that its services came from."""
    services = spec.get("services", {})
    names = sorted(filter(ADDON_SERVICE.fullmatch, services), key=lambda name: (len(name), name))
    addons = [
        {"manifest": services[name]["channel"]} for name in names if "channel" in services[name]
    ]
    return spec | {"addons": addons} if addons else spec
