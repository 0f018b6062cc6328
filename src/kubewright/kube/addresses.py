"""Free the fixed addresses that the API server reserves before it stores a Kubernetes Service."""

from __future__ import annotations

from urllib.parse import quote

from kubewright.kube.client import Client, Object

# Served from Kubernetes 1.33.
_RESERVATIONS = "/apis/networking.k8s.io/v1/ipaddresses"


def free_leaked_addresses(client: Client, missing: Object) -> None:
    """Free the addresses that an interrupted create has left reserved.

    Kubernetes takes minutes to.
    """
    for address in _fixed_addresses(missing):
        path = f"{_RESERVATIONS}/{quote(address, safe=':')}"
        if found := client.get(path):
            own = {key: missing["metadata"][key] for key in ("namespace", "name")}
            if (own | {"resource": "services"}).items() <= found["spec"]["parentRef"].items():
                client.delete(path, {"preconditions": {"uid": found["metadata"]["uid"]}})


def _fixed_addresses(body: Object) -> list[str]:
    match body:
        case {"apiVersion": "v1", "kind": "Service", "spec": {"clusterIPs": [_, *_] as listed}}:
            return [each for each in listed if each and isinstance(each, str)]
        case {"apiVersion": "v1", "kind": "Service", "spec": {"clusterIP": str(one)}} if one:
            return [one]
    return []
