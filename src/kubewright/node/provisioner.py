"""Give each claim of the default StorageClass a directory, and remove it with the claim.

On the local cloud every node has the same directories, and every control-plane machine runs one.
Their work is the same and can be repeated, so none leads. Given a `node`, it serves only that one.
"""

from __future__ import annotations

import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kubewright.kube.client import ApiError, Client, Object
from kubewright.node.config.machine import API_PORT
from kubewright.node.controller import keep_running

NAME = "kubewright/local"
VOLUMES = "/var/lib/kubewright/volumes"
_DESIRED_FROM = "volume.kubernetes.io/storage-provisioner"
_MADE_BY = "pv.kubernetes.io/provisioned-by"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_VOLUME_OBJECTS = "/api/v1/persistentvolumes"


def provide(client: Client, claim: Object, node: str = "") -> None:
    metadata, spec = claim["metadata"], claim["spec"]
    if metadata.get("annotations", {}).get(_DESIRED_FROM) != NAME or spec.get("volumeName"):
        return None
    if node and metadata["annotations"].get(_SELECTED_NODE) != node:
        return None
    unsupported = [key for key in ("selector", "dataSource", "dataSourceRef") if spec.get(key)]
    if spec.get("volumeMode") == "Block":
        unsupported.append("volumeMode: Block")
    if unsupported:
        return _refuse(client, claim, f"{NAME} makes empty directories: remove {unsupported[0]}")
    storage_class = client.get(f"/apis/storage.k8s.io/v1/storageclasses/{spec['storageClassName']}")
    name = f"pvc-{metadata['uid']}"
    directory = Path(VOLUMES, name)
    directory.mkdir(parents=True, exist_ok=True)
    directory.chmod(0o777)
    volume = {
        "accessModes": spec["accessModes"],
        "capacity": {"storage": spec["resources"]["requests"]["storage"]},
        "claimRef": _reference(claim),
        "local": {"path": str(directory)},
        "nodeAffinity": _affinity(node),
        "persistentVolumeReclaimPolicy": (storage_class or {}).get("reclaimPolicy", "Retain"),
        "storageClassName": spec["storageClassName"],
    }
    metadata = {"name": name, "annotations": {_MADE_BY: NAME}}
    _create(client, _VOLUME_OBJECTS, {"metadata": metadata, "spec": volume})
    return None


def reclaim(client: Client, volume: Object, node: str = "") -> None:
    metadata = volume["metadata"]
    if (
        metadata.get("annotations", {}).get(_MADE_BY) == NAME
        and volume["status"].get("phase") == "Released"
        and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        and (not node or volume["spec"].get("nodeAffinity") == _affinity(node))
    ):
        directory = Path(VOLUMES, metadata["name"])
        while directory.exists():
            # Another machine's provisioner may be removing the same files.
            with suppress(FileNotFoundError):
                shutil.rmtree(directory)
        client.delete(f"{_VOLUME_OBJECTS}/{metadata['name']}")


def _affinity(node: str) -> Object:
    # A local volume must name its nodes, even if it is on all of them.
    nodes: Object = {"key": "kubernetes.io/os", "operator": "Exists"}
    if node:
        nodes = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    return {"required": {"nodeSelectorTerms": [{"matchExpressions": [nodes]}]}}


def _refuse(client: Client, claim: Object, message: str) -> None:
    metadata = claim["metadata"]
    event = {
        "metadata": {"name": f"unsupported-{metadata['uid']}"},
        "involvedObject": _reference(claim),
        "type": "Warning",
        "reason": "ProvisioningFailed",
        "message": message,
    }
    _create(client, f"/api/v1/namespaces/{metadata['namespace']}/events", event)


def _reference(claim: Object) -> Object:
    identity = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **identity}


def _create(client: Client, path: str, body: Object) -> None:
    try:
        client.create(path, body)
    except ApiError as error:
        if error.code != 409:
            raise


def _follow(path: str, handle: Callable[[Client, Object, str], None], node: str) -> None:
    def work(client: Client) -> None:
        for body in client.follow(path):
            handle(client, body, node)

    keep_running(f"https://127.0.0.1:{API_PORT}", "provisioner", work)


def main(node: str = "") -> None:
    threading.Thread(target=_follow, args=(_VOLUME_OBJECTS, reclaim, node), daemon=True).start()
    _follow("/api/v1/persistentvolumeclaims", provide, node)
