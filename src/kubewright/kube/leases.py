"""The leases by which the controller managers and the schedulers choose their leaders."""

from __future__ import annotations

from datetime import datetime

from kubewright.kube.client import Client

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"


def release_leases(client: Client, node: str, booted: datetime | None = None) -> None:
    """Release the leases that a machine held when it was removed, or before it `booted` again.

    Its successors would otherwise wait 15 seconds for them.
    """
    for name in ("kube-controller-manager", "kube-scheduler"):
        lease = client.get(f"{_LEASES}/{name}")
        if not lease or not lease["spec"].get("holderIdentity", "").startswith(f"{node}_"):
            continue
        if booted is None or datetime.fromisoformat(lease["spec"]["renewTime"]) < booted:
            version = {"resourceVersion": lease["metadata"]["resourceVersion"]}
            client.patch(f"{_LEASES}/{name}", {"metadata": version, "spec": {"holderIdentity": ""}})
