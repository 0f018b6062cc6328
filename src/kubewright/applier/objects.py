"""Identify Kubernetes objects, and order them for creation."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from kubewright.kube.client import Object

CRD_KIND = "CustomResourceDefinition"
HOOKS = (
    "APIService",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
)
_RUNS_PODS = ("CronJob", "DaemonSet", "Deployment", "Job", "Pod", "ReplicaSet", "StatefulSet")


class ObjectKey(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str


def key_of(body: Object) -> ObjectKey:
    metadata, group = body["metadata"], body["apiVersion"].rpartition("/")[0]
    return ObjectKey(group, body["kind"], metadata.get("namespace") or "", metadata["name"])


def possible_keys(bodies: Iterable[Object], namespace: str = "default") -> set[ObjectKey]:
    """Return each object's key with and without a namespace, since its scope is unknown."""
    keys = list(map(key_of, bodies))
    return {key._replace(namespace=one) for key in keys for one in (key.namespace or namespace, "")}


def name_of(body: Object) -> str:
    key = key_of(body)
    return f"{key.namespace}/{key.name}".removeprefix("/")


def title_of(body: Object) -> str:
    return f"{body['kind']} {name_of(body)}"


def annotations_of(body: Object) -> Object:
    return body["metadata"].get("annotations") or {}


def is_custom(body: Object) -> bool:
    group = key_of(body).group
    return "." in group and not group.endswith(".k8s.io")


def waves(bodies: Iterable[Object]) -> list[list[Object]]:
    """Group objects so that none needs one of its own wave, or of a later one."""
    found: dict[int, list[Object]] = {}
    for body in bodies:
        found.setdefault(_wave(body), []).append(body)
    return [found[wave] for wave in sorted(found)]


def with_metadata(body: Object, **maps: dict[str, str]) -> Object:
    metadata = body["metadata"]
    added = {name: (metadata.get(name) or {}) | more for name, more in maps.items() if more}
    return body | {"metadata": metadata | added}


def _wave(body: Object) -> int:
    if is_custom(body):
        return 4
    kind = body["kind"]
    if kind in ("Namespace", CRD_KIND):
        return 0
    # A binding may be refused without its role, and a token is removed without its account.
    if kind in ("ServiceAccount", "Role", "ClusterRole"):
        return 1
    return 5 if kind in HOOKS else 3 if kind in _RUNS_PODS else 2
