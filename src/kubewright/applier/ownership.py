"""Find the live objects that Kubernetes deletes together with another object."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property

from kubewright.applier.objects import CRD_KIND, ObjectKey, key_of
from kubewright.kube.client import Client, Object
from kubewright.kube.parallel import in_parallel

CLAIM, VOLUME = ("", "PersistentVolumeClaim"), ("", "PersistentVolume")
NAMESPACE, CRD = ("", "Namespace"), ("apiextensions.k8s.io", CRD_KIND)
SNAPSHOTS = "snapshot.storage.k8s.io"


class Ownership:
    """The cluster's claims and volumes, and their owners. Each is read once, when needed."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._objects: dict[ObjectKey, Object | None] = {}

    @cached_property
    def claims(self) -> list[Object]:
        return self._list("v1", CLAIM[1])

    @cached_property
    def volumes(self) -> list[Object]:
        return self._list("v1", VOLUME[1])

    def pods_that_mount(self, claim: Object) -> list[Object]:
        key = key_of(claim)
        return [
            {"apiVersion": "v1", "kind": "Pod"} | pod
            for pod in self._client.find(f"/api/v1/namespaces/{key.namespace}/pods")
            if any(
                volume.get("persistentVolumeClaim", {}).get("claimName") == key.name
                for volume in pod["spec"].get("volumes") or ()
            )
        ]

    def storage_under(self, key: ObjectKey) -> list[Object]:
        """Return the claims, volumes and snapshots that go with this object, at any depth."""
        return self._storage_by_ancestor.get(key, [])

    def contents(self, live: Object) -> list[Object]:
        """Return the metadata of the objects in a Namespace, or of a CRD's custom resources."""
        if key_of(live)[:2] == NAMESPACE:
            kinds, namespace = self._namespaced_kinds(), live["metadata"]["name"]
        else:
            kinds, namespace = self._kinds_defined_by(live), ""

        def listed(kind: Object) -> list[Object]:
            path = self._client.collection_of(kind["apiVersion"], kind["kind"], namespace)
            return [kind | {"metadata": each} for each in self._client.find_metadata(path)]

        found = [each for batch in in_parallel(listed, kinds) for each in batch]
        self._objects.update({key_of(each): each for each in found})
        return found

    def goes_anyway(self, live: Object, going: Collection[ObjectKey]) -> bool:
        """Return whether the object is being deleted, is in `going`, or goes with its owners."""

        def goes(each: Object | None, path: frozenset[ObjectKey]) -> bool:
            if each is None or each["metadata"].get("deletionTimestamp") or key_of(each) in going:
                return True
            if key_of(each) in path:
                return False
            owners = self.owners(each)
            return bool(owners) and all(goes(owner, path | {key_of(each)}) for owner in owners)

        return goes(live, frozenset())

    def owners(self, live: Object) -> list[Object | None]:
        """Return the objects that its ownerReferences name, with None for one that is gone."""
        namespace = key_of(live).namespace
        return [
            self._get(each["apiVersion"], each["kind"], namespace, each["name"])
            for each in live["metadata"].get("ownerReferences") or ()
        ]

    def is_garbage(self, body: Object) -> bool:
        """Return whether it has ownerReferences, and none of those owners exists with that UID."""
        references = body["metadata"].get("ownerReferences") or ()
        return bool(references) and all(
            owner is None or owner["metadata"].get("uid", reference["uid"]) != reference["uid"]
            for reference, owner in zip(references, self.owners(body), strict=True)
        )

    def crd_of(self, live: Object) -> Object | None:
        """Return the CRD of a custom resource, and None for any other object."""
        key = key_of(live)
        if "." in key.group and (served := self._client.served(live["apiVersion"], key.kind)):
            return self._get(f"{CRD[0]}/v1", CRD[1], "", f"{served['name']}.{key.group}")
        return None

    @cached_property
    def _storage_by_ancestor(self) -> dict[ObjectKey, list[Object]]:
        storage = self.claims + self.volumes
        if version := self._client.version_of(SNAPSHOTS, "VolumeSnapshot"):
            storage += self._list(version, "VolumeSnapshot")
        found: dict[ObjectKey, list[Object]] = {}
        for each, ancestors in zip(storage, in_parallel(self._ancestors, storage), strict=True):
            for key in ancestors:
                found.setdefault(key, []).append(each)
        return found

    def _ancestors(self, live: Object) -> set[ObjectKey]:
        found: set[ObjectKey] = set()
        pending = [live]
        while pending:
            for parent in self._parents(pending.pop()):
                if key_of(parent) not in found:
                    found.add(key_of(parent))
                    pending.append(parent)
        return found

    def _parents(self, live: Object) -> list[Object]:
        """Return the object's owners, its Namespace and its CRD."""
        key, parents = key_of(live), self.owners(live)
        if key.namespace:
            parents.append(self._get("v1", NAMESPACE[1], "", key.namespace))
        return [parent for parent in (*parents, self.crd_of(live)) if parent]

    def _get(self, version: str, kind: str, namespace: str, name: str) -> Object | None:
        client, group = self._client, version.rpartition("/")[0]
        # An ownerReference keeps the version that it was written with, which may be retired.
        if not client.served(version, kind):
            version = client.version_of(group, kind) or version
        if not (served := client.served(version, kind)):
            # The garbage collector cannot read it either, so its dependents stay.
            return {"apiVersion": version, "kind": kind, "metadata": {"name": name}}
        metadata = {"name": name, "namespace": namespace if served["namespaced"] else ""}
        body = {"apiVersion": version, "kind": kind, "metadata": metadata}
        if (key := key_of(body)) not in self._objects:
            self._objects[key] = client.get(client.path_of(body))
        return self._objects[key]

    def _list(self, version: str, kind: str) -> list[Object]:
        found = self._client.find(self._client.collection_of(version, kind))
        return [{"apiVersion": version, "kind": kind} | each for each in found]

    def _kinds_defined_by(self, crd: Object) -> list[Object]:
        group, kind = crd["spec"]["group"], crd["spec"]["names"]["kind"]
        version = self._client.version_of(group, kind)
        return [{"apiVersion": version, "kind": kind}] if version else []

    def _namespaced_kinds(self) -> list[Object]:
        """Return one version of each kind that the namespace controller would delete."""
        groups = (self._client.get("/apis") or {}).get("groups", ())
        versions = [{"groupVersion": "v1"}, *(one for group in groups for one in group["versions"])]
        found: dict[tuple[str, str], Object] = {}
        listed = in_parallel(lambda each: self._client.resources(each["groupVersion"]), versions)
        for each, resources in zip(versions, listed, strict=True):
            for resource in resources:
                if resource["namespaced"] and {"list", "delete"} <= set(resource["verbs"]):
                    kind = {"apiVersion": each["groupVersion"], "kind": resource["kind"]}
                    found.setdefault((kind["apiVersion"].rpartition("/")[0], kind["kind"]), kind)
        return list(found.values())
