"""Build the objects of the add-ons whose makers publish no chart."""

from __future__ import annotations

from collections.abc import Mapping

from kubewright.addons.chart import SYSTEM
from kubewright.kube.client import Object

_TEN_YEARS = "87600h"


def in_system(api_version: str, kind: str, name: str, /, **fields: object) -> Object:
    """Return an object in kube-system."""
    metadata = {"name": name, "namespace": SYSTEM}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def labels(name: str) -> dict[str, str]:
    return {"k8s-app": name}


def workload(
    kind: str, name: str, pod: Object, annotations: Mapping[str, str] | None = None, **spec: object
) -> list[Object]:
    """Return a Deployment or a DaemonSet, with a ServiceAccount of its name."""
    metadata = {"labels": labels(name)} | (
        {"annotations": dict(annotations)} if annotations else {}
    )
    template = {"metadata": metadata, "spec": {"serviceAccountName": name, **pod}}
    spec |= {"selector": {"matchLabels": labels(name)}, "template": template}
    return [in_system("v1", "ServiceAccount", name), in_system("apps/v1", kind, name, spec=spec)]


def private_ca(name: str) -> list[Object]:
    """Return a cert-manager Issuer of this name, with a self-signed CA of its own."""
    version, root = "cert-manager.io/v1", f"{name}-root"
    ca = {
        "isCA": True,
        "commonName": name,
        "secretName": root,
        "duration": _TEN_YEARS,
        "issuerRef": {"name": root},
    }
    return [
        in_system(version, "Issuer", root, spec={"selfSigned": {}}),
        in_system(version, "Certificate", root, spec=ca),
        in_system(version, "Issuer", name, spec={"ca": {"secretName": root}}),
    ]
