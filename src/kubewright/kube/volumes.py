"""Find which of a cloud's volumes have the reclaim policy Retain."""

from __future__ import annotations

from kubewright.kube.client import Client


def retained_volumes(client: Client) -> dict[str, bool]:
    """Return whether each PersistentVolume of a CSI driver is retained, by its volume id."""
    return {
        each["spec"]["csi"]["volumeHandle"]: each["spec"]["persistentVolumeReclaimPolicy"]
        == "Retain"
        for each in client.find("/api/v1/persistentvolumes")
        if "csi" in each["spec"]
    }
