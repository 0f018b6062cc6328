"""List the cluster's objects that carry an owner's label."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from kubewright.applier.objects import CRD_KIND, ObjectKey, key_of
from kubewright.applier.owner import SERVICE_LABEL
from kubewright.kube.client import Client, Object
from kubewright.kube.parallel import in_parallel

# These stay for as long as they are in use, so a later apply must still look for them.
_PRUNED_LATE = {("", "Namespace"), ("apiextensions.k8s.io", CRD_KIND)}
STATE = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"namespace": "kube-system", "name": "kubewright-services"},
}
"""The ConfigMap in which one apply leaves what the next needs to know."""


class LiveObjects:
    """Lists each kind once, however many objects of it there are."""

    def __init__(self, client: Client, label: str = SERVICE_LABEL) -> None:
        self.client, self._label = client, label
        self._listed: dict[tuple[str, str], dict[ObjectKey, Object]] = {}

    def labelled(self, version: str, kind: str) -> dict[ObjectKey, Object]:
        if (version, kind) not in self._listed:
            if not self.client.served(version, kind):
                return {}
            path = self.client.collection_of(version, kind)
            found = self.client.find(path, labelSelector=self._label)
            typed = ({"apiVersion": version, "kind": kind} | each for each in found)
            self._listed[version, kind] = {key_of(each): each for each in typed}
        return self._listed[version, kind]

    def list_kinds_of(self, bodies: Iterable[Object]) -> None:
        samples = {(each["apiVersion"], each["kind"]): each for each in bodies}
        in_parallel(lambda each: self.labelled(each["apiVersion"], each["kind"]), samples.values())

    def live(self, body: Object) -> Object | None:
        listed = self._listed.get((body["apiVersion"], body["kind"]), {}).get(key_of(body))
        return listed or self.client.get(self.client.path_of(body))

    def find(self, body: Object, namespace: str) -> Object | None:
        """Return the live object for a body that is not placed yet, if there is one."""
        placed = self.placed(body, namespace)
        return placed and self.live(placed)

    def forget(self, body: Object) -> None:
        self._listed.get((body["apiVersion"], body["kind"]), {}).pop(key_of(body), None)

    def placed(self, body: Object, namespace: str) -> Object | None:
        """Return the object with a namespace if and only if its kind has one.

        It is None if it is not served.
        """
        if not (served := self.client.served(body["apiVersion"], body["kind"])):
            return None
        metadata = dict(body["metadata"])
        namespace = metadata.pop("namespace", None) or namespace
        return body | {
            "metadata": metadata | ({"namespace": namespace} if served["namespaced"] else {})
        }

    def is_scaled(self, key: ObjectKey) -> bool:
        return key in self._scaled

    def kinds(self) -> set[tuple[str, str]]:
        """Return the groups and kinds of which we may have objects."""
        found = self.client.get(self.client.path_of(STATE)) or {}
        lines = found.get("data", {}).get("kinds", "").split()
        return {(group, kind) for group, _, kind in (line.rpartition("/") for line in lines)}

    def record_kinds(self, bodies: Iterable[Object], *, pruned: bool = False) -> None:
        """Record the objects' kinds before any is applied.

        That way an interrupted run loses track of none.
        """
        before = self.kinds()
        after = {key_of(each)[:2] for each in bodies} | (
            before & _PRUNED_LATE if pruned else before
        )
        if after != before:
            text = "".join(f"{group}/{kind}\n" for group, kind in sorted(after))
            self.client.apply(STATE | {"data": {"kinds": text}})

    @cached_property
    def _scaled(self) -> set[ObjectKey]:
        return {
            key_of(
                {"apiVersion": "apps/v1", **(target := each["spec"]["scaleTargetRef"])}
                | {"metadata": each["metadata"] | {"name": target["name"]}}
            )
            for each in self.client.find("/apis/autoscaling/v2/horizontalpodautoscalers")
        }
