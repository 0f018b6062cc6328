"""Write the cluster for Terraform's ovh provider."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic.alias_generators import to_snake

from kubewright.clouds.managed.cloud import ManagedCloud
from kubewright.clouds.managed.model import LiveCluster, LivePool, Pool
from kubewright.clouds.managed.steps import least_version
from kubewright.clouds.managed.terraform import (
    arguments,
    cluster_lifecycle,
    ignoring,
    pool_lifecycle,
    with_overrides,
)
from kubewright.clouds.ovh import convert
from kubewright.clouds.ovh.overrides import OIDC
from kubewright.codegen.module import Address, Block, Module
from kubewright.graph.values import Map

PROVIDER = ("ovh/ovh", "~> 2.19.0")
_KUBE = "ovh_cloud_project_kube"
# Given back as it was, the version would be a downgrade. The others would replace the cluster, or
# the spec has no field for them.
_CLUSTER_IGNORED = arguments("""
    version kube_proxy_mode private_network_id nodes_subnet_id ip_allocation_policy plan
    customization_cilium customization_kube_proxy
""")
_OIDC_IGNORED = arguments("oidc_ca_content oidc_required_claim oidc_signing_algs")


def module(cloud: ManagedCloud) -> Module:
    name, desired = cloud.manifest.name, cloud.desired
    owner = {"service_name": cloud.manifest.cluster.project, "kube_id": Address(_KUBE, name, "id")}
    blocks = [Block(_KUBE, name, _cluster(cloud))]
    blocks += [
        Block(f"{_KUBE}_nodepool", p.group, owner | _pool(cloud, p)) for p in cloud.desired_pools
    ]
    if cidrs := desired["kubernetesApiAccess"]:
        blocks.append(Block(f"{_KUBE}_iprestrictions", name, owner | {"ips": cidrs}))
    if desired["ovh.oidc"]:
        given = {to_snake(k): v for k, v in convert.oidc_body(desired["ovh.oidc"], {}).items() if v}
        body = {k if k in ("client_id", "issuer_url") else f"oidc_{k}": v for k, v in given.items()}
        further = {path: value for path, value in desired.items() if path.endswith(OIDC)}
        body, ignored = with_overrides(body, _OIDC_IGNORED, cloud.cluster_overrides, further)
        blocks.append(Block(f"{_KUBE}_oidc", name, owner | body | {"lifecycle": ignoring(ignored)}))
    if stream := desired.get(convert.LOG_STREAM):
        body = {"kind": "audit", "stream_id": stream}
        blocks.append(Block(f"{_KUBE}_log_subscription", name, owner | body))
    outputs = {"cluster_name": name, "cluster_id": owner["kube_id"], "region": _region(cloud)}
    return Module({"ovh": PROVIDER}, blocks, outputs, {"ovh": {}})


def import_ids(
    cloud: ManagedCloud,
    live: LiveCluster,
    pools: Mapping[str, LivePool],
    subscriptions: Mapping[str, str],
) -> dict[Address, str]:
    name, cluster = cloud.manifest.name, f"{cloud.manifest.cluster.project}/{live.id}"
    found = {Address(_KUBE, name): cluster}
    for path, kind in (("kubernetesApiAccess", "iprestrictions"), ("ovh.oidc", "oidc")):
        if live.settings[path]:
            found[Address(f"{_KUBE}_{kind}", name)] = cluster
    if known := subscriptions.get(cloud.desired.get(convert.LOG_STREAM, "")):
        found[Address(f"{_KUBE}_log_subscription", name)] = f"{cluster}/{known}"
    for group, pool in pools.items():
        found[Address(f"{_KUBE}_nodepool", group)] = f"{cluster}/{pool.raw['id']}"
    return found


def _region(cloud: ManagedCloud) -> str:
    return str(cloud.manifest.cluster.region).upper()


def _cluster(cloud: ManagedCloud) -> dict[str, Any]:
    body: dict[str, Any] = _snake(convert.cluster_body(cloud.desired))
    if custom := body.pop("customization", None):
        plugins = custom["api_server"]["admission_plugins"]
        body["customization_apiserver"] = {"admissionplugins": plugins}
    if cidrs := body.get("ip_allocation_policy"):
        body["ip_allocation_policy"] = {k.replace("ipv_4", "ipv4"): v for k, v in cidrs.items()}
    if least := least_version(cloud):
        body["version"] = least
    own = {path: value for path, value in cloud.desired.items() if not path.endswith(OIDC)}
    body, ignored = with_overrides(body, _CLUSTER_IGNORED, cloud.cluster_overrides, own)
    body["lifecycle"] = cluster_lifecycle(cloud, ignored)
    place = {"service_name": cloud.manifest.cluster.project, "region": _region(cloud)}
    return {**place, "name": cloud.name, **body}


def _pool(cloud: ManagedCloud, pool: Pool) -> dict[str, Any]:
    body = convert.pool_body(pool.settings, pool.size, cloud.cluster_id, {})
    template = _template(body.pop("template"))
    moved = ["desired_nodes"] if body["autoscale"] else []
    body = {"name": cloud.lasting_name(pool), **_snake(body), **template}
    ignored = [*moved, "attach_floating_ips"]
    body, ignored = with_overrides(body, ignored, cloud.pool_overrides, pool.settings)
    return body | {"lifecycle": pool_lifecycle(ignored)}


def _template(template: convert.Raw) -> dict[str, Any]:
    maps = {key: Map(template["metadata"][key]) for key in ("annotations", "labels")}
    metadata = template["metadata"] | maps
    spec = template["spec"] | {"taints": list(map(Map, template["spec"]["taints"]))}
    return {"template": {"metadata": metadata, "spec": spec}}


def _snake(value: Any) -> Any:
    if isinstance(value, dict):
        return {to_snake(key): _snake(item) for key, item in value.items()}
    return value
