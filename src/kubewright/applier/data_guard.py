"""Decide from the live cluster whether deleting, replacing or updating an object destroys data."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from kubewright.applier.compare import ObjectChange
from kubewright.applier.objects import ObjectKey, is_custom, key_of, name_of
from kubewright.applier.ownership import CLAIM, CRD, NAMESPACE, SNAPSHOTS, VOLUME, Ownership
from kubewright.graph.data_loss import DataLossRefused, check_during_apply
from kubewright.graph.plan import Action, Change, DataLoss
from kubewright.kube.client import ApiError, Client, Object

_STATEFUL_SET = ("apps", "StatefulSet")
_GARBAGE_COLLECTORS = ("foregroundDeletion", "orphan")
# Controllers put these into a Namespace, and make them again when they are needed.
_DERIVED_KINDS = {
    ("", "Endpoints"),
    ("", "Event"),
    ("coordination.k8s.io", "Lease"),
    ("events.k8s.io", "Event"),
}
_DEFAULT_OBJECTS = {("", "ConfigMap", "kube-root-ca.crt"), ("", "ServiceAccount", "default")}


def loss_name(body: Object) -> str:
    """Return the name by which a plan lists the object, and a user allows its loss."""
    return f"{body['kind']}/{name_of(body)}"


def unchecked(name: str, why: str) -> DataLoss:
    """Return the loss that stands for an object of which the cluster could not be asked."""
    return DataLoss(name, f"cannot be checked for data: {why}")


def check_deletions(client: Client, lives: Sequence[Object], allowed: Collection[str]) -> None:
    """Raise DataLossRefused unless these live objects may be deleted together, right now."""
    guard, going = DataGuard(client), set(map(key_of, lives))
    unnamed = (live for live in lives if loss_name(live) not in allowed)
    _refuse(guard.loss(Action.DELETE, live, going=going) for live in unnamed)


def check_step(client: Client, step: ObjectChange, allowed: Collection[str]) -> None:
    """Raise DataLossRefused unless this replacement or update may be made right now."""
    if step.live and loss_name(step.live) not in allowed:
        _refuse([DataGuard(client).loss(step.action, step.live, step.result)])


def _refuse(found: Iterable[DataLoss | None]) -> None:
    try:
        check_during_apply(filter(None, found), allowed=())
    except DataLossRefused as error:
        # A service's failure is reported by its message alone, so the fix is part of it.
        raise DataLossRefused(f"{error.message}\n{error.fix}", error.losses) from None


class DataGuard:
    """Finds what holds data. It caches what it reads, so use a new one after a change."""

    def __init__(self, client: Client) -> None:
        self._ownership = Ownership(client)

    def with_owner_metadata(
        self,
        change: Change,
        live: Object | None,
        result: Object | None = None,
        *,
        going: Collection[ObjectKey] = (),
    ) -> Change:
        """Return the change, marked as destroying data if it does. See `loss` for the arguments."""
        if live is None:
            return change
        try:
            return change.losing(self.loss(change.action, live, result, going=going))
        except ApiError as error:
            return change.losing(unchecked(loss_name(live), error.message))

    def loss(
        self,
        action: Action,
        live: Object,
        result: Object | None = None,
        *,
        going: Collection[ObjectKey] = (),
    ) -> DataLoss | None:
        """Return the data that the action on this live object destroys, if any.

        `result` is the object after an update. `going` has the other objects that the same apply
        deletes: they are checked on their own, so they do not count against a Namespace or a CRD.
        """
        if action is Action.UPDATE:
            return self._of_update(live, result) if result else None
        if action is Action.CREATE:
            return _of_terminating(live)
        return self._of_deletion(live, going)

    def _of_deletion(self, live: Object, going: Collection[ObjectKey]) -> DataLoss | None:
        key, name = key_of(live), loss_name(live)
        if key[:2] in (CLAIM, VOLUME):
            return _of_storage(live)
        if key.group == SNAPSHOTS and holds_data(live):
            return DataLoss(name, "is a snapshot of a volume")
        if key[:2] == CRD and not any(each["served"] for each in live["spec"]["versions"]):
            return unchecked(name, "it serves no version")
        storage = self._ownership.storage_under(key)
        if key[:2] in (NAMESPACE, CRD):
            storage = [each for each in storage if not self._ownership.goes_anyway(each, going)]
            claims, objects = _with_data(storage), self._foreign_contents(live, going)
            reason = "has objects that this apply would not delete otherwise"
            return DataLoss(name, reason, claims, objects) if claims or objects else None
        # The controller sets ownerReferences for this policy, but only some time after a change.
        if key[:2] == _STATEFUL_SET and _retention(live, "whenDeleted") == "Delete":
            claims = _with_data([*storage, *self._claims_by_ordinal(live).values()])
            return DataLoss(name, "has whenDeleted: Delete", claims) if claims else None
        if claims := _with_data(storage):
            return DataLoss(name, "owns claims through ownerReferences", claims)
        return _of_finalizers(live)

    def _of_update(self, live: Object, result: Object) -> DataLoss | None:
        owners = [each["metadata"].get("ownerReferences") for each in (live, result)]
        is_garbage = owners[0] != owners[1] and self._ownership.is_garbage(result)
        if is_garbage and (loss := self._of_deletion(result, ())):
            reason = f"{loss.reason}, and would be garbage-collected: its new owner does not exist"
            return replace(loss, reason=reason)
        if key_of(live)[:2] == _STATEFUL_SET:
            return self._of_stateful_set_update(live, result)
        if key_of(live)[:2] == VOLUME:
            return _of_volume_update(live, result)
        if self._is_scaled_down(live, result):
            claims = _with_data(self._ownership.storage_under(key_of(live)))
            reason = "is scaled down, and its operator may delete any claim that it owns"
            return DataLoss(loss_name(live), reason, claims) if claims else None
        return None

    def _of_stateful_set_update(self, live: Object, result: Object) -> DataLoss | None:
        before, after = _ordinals(live), _ordinals(result)
        if before == after or _retention(result, "whenScaled") != "Delete":
            return None
        claims = _with_data(
            claim
            for (_, ordinal), claim in self._claims_by_ordinal(live).items()
            if ordinal in before and ordinal not in after
        )
        reason = "is scaled down, and has whenScaled: Delete"
        return DataLoss(loss_name(live), reason, claims) if claims else None

    def _is_scaled_down(self, live: Object, result: Object) -> bool:
        """Return whether a custom resource gets fewer replicas, by its CRD's scale subresource."""
        crd = self._ownership.crd_of(live) if is_custom(live) else None
        for version in crd["spec"]["versions"] if crd else ():
            scale = (version.get("subresources") or {}).get("scale")
            if scale and live["apiVersion"].endswith(f"/{version['name']}"):
                before, after = (_at(each, scale["specReplicasPath"]) for each in (live, result))
                return isinstance(before, int) and not (isinstance(after, int) and after >= before)
        return False

    def _claims_by_ordinal(self, stateful_set: Object) -> dict[tuple[str, int], Object]:
        """Return a StatefulSet's claims, by the name of their template and their pod's ordinal."""
        key, found = key_of(stateful_set), {}
        for template in stateful_set["spec"].get("volumeClaimTemplates") or ():
            prefix = f"{template['metadata']['name']}-{key.name}-"
            pattern = re.compile(re.escape(f"{key.namespace}/{prefix}") + "([0-9]+)")
            for claim in self._ownership.claims:
                if match := pattern.fullmatch(name_of(claim)):
                    found[prefix, int(match[1])] = claim
        return found

    def _foreign_contents(self, live: Object, going: Collection[ObjectKey]) -> tuple[str, ...]:
        """Return what else a Namespace or a CRD takes with it, without the dependents of those."""
        ownership = self._ownership
        staying = [
            each
            for each in ownership.contents(live)
            if not _is_derived(each) and not ownership.goes_anyway(each, going)
        ]
        keys = set(map(key_of, staying))
        roots = [
            each
            for each in staying
            if not any(owner and key_of(owner) in keys for owner in ownership.owners(each))
        ]
        return tuple(
            sorted(loss_name(each) for each in roots or staying if key_of(each)[:2] != CLAIM)
        )


def _of_storage(live: Object) -> DataLoss | None:
    if not holds_data(live):
        return None
    if key_of(live)[:2] == CLAIM:
        return DataLoss(loss_name(live), f"is bound to the volume {live['spec']['volumeName']}")
    if user := _claim_named_by(live):
        claims = (f"{CLAIM[1]}/{user}",) if _phase(live) == "Bound" else ()
        return DataLoss(loss_name(live), f"holds the data of the claim {user}", claims)
    return DataLoss(loss_name(live), f"has the reclaim policy {_reclaim_policy(live)}")


def _of_volume_update(live: Object, result: Object) -> DataLoss | None:
    """Return the loss of a volume that an update leaves without a claim, and not retained."""
    if _reclaim_policy(result) == "Retain":
        return None
    if _phase(live) == "Released" and _reclaim_policy(live) == "Retain":
        return DataLoss(loss_name(live), "is released, and is no longer retained")
    before, after = (_claim_named_by(each) for each in (live, result))
    if _phase(live) == "Bound" and after not in (None, before):
        reason = "is not retained, and its claimRef would name another claim"
        return DataLoss(loss_name(live), reason, (f"{CLAIM[1]}/{before}",))
    return None


def _of_finalizers(live: Object) -> DataLoss | None:
    """Return the possible loss of a custom resource whose operator cleans up after it."""
    finalizers = live["metadata"].get("finalizers") or ()
    if is_custom(live) and (found := [f for f in finalizers if f not in _GARBAGE_COLLECTORS]):
        why = f"the finalizer {found[0]} lets its operator delete what it has made"
        return unchecked(loss_name(live), why)
    return None


def _of_terminating(live: Object) -> DataLoss | None:
    """Return the loss of a claim or a volume that is being deleted, and that an apply recreates."""
    if key_of(live)[:2] not in (CLAIM, VOLUME) or not holds_data(live):
        return None
    reason = (
        "is already being deleted, and goes as soon as nothing uses it. To keep the data, copy it "
        "out or set the volume's persistentVolumeReclaimPolicy to Retain"
    )
    return DataLoss(loss_name(live), reason)


def _with_data(storage: Iterable[Object]) -> tuple[str, ...]:
    return tuple(sorted({loss_name(each) for each in storage if holds_data(each)}))


def holds_data(storage: Object) -> bool:
    """Return whether a claim, a volume or a snapshot has data that is meant to last."""
    if key_of(storage).group == SNAPSHOTS:
        return bool((storage.get("status") or {}).get("readyToUse"))
    if key_of(storage)[:2] == VOLUME:
        return bool(storage["spec"].get("claimRef")) or _reclaim_policy(storage) != "Retain"
    return bool(storage["spec"].get("volumeName")) and not _is_ephemeral(storage)


def _is_ephemeral(claim: Object) -> bool:
    """Return whether the claim is that of a generic ephemeral volume, which lasts for one pod."""
    return any(
        (owner["apiVersion"], owner["kind"], owner.get("controller")) == ("v1", "Pod", True)
        and claim["metadata"]["name"].startswith(f"{owner['name']}-")
        for owner in claim["metadata"].get("ownerReferences") or ()
    )


def _is_derived(content: Object) -> bool:
    """Return whether the object is bookkeeping of Kubernetes or Helm, with nobody's data in it."""
    key, metadata = key_of(content), content["metadata"]
    if key[:2] in _DERIVED_KINDS or (key.group, key.kind, key.name) in _DEFAULT_OBJECTS:
        return True
    if key[:2] == ("", "Secret") and (metadata.get("labels") or {}).get("owner") == "helm":
        return True
    is_hook = "helm.sh/hook" in (metadata.get("annotations") or {})
    return is_hook and key.kind in ("Job", "Pod", "Role", "RoleBinding", "ServiceAccount")


def _retention(stateful_set: Object, when: str) -> str | None:
    policy = (stateful_set.get("spec") or {}).get("persistentVolumeClaimRetentionPolicy") or {}
    return policy.get(when)


def _ordinals(stateful_set: Object) -> range:
    spec = stateful_set["spec"]
    start = (spec.get("ordinals") or {}).get("start", 0)
    return range(start, start + spec.get("replicas", 1))


def _at(body: Any, path: str) -> Any:
    for field in path.strip(".").split("."):
        body = body.get(field) if isinstance(body, dict) else None
    return body


def _claim_named_by(volume: Object) -> str | None:
    claim = volume["spec"].get("claimRef")
    return f"{claim.get('namespace')}/{claim.get('name')}" if claim else None


def _reclaim_policy(volume: Object) -> str:
    return str(volume["spec"].get("persistentVolumeReclaimPolicy", "Retain"))


def _phase(live: Object) -> str | None:
    return (live.get("status") or {}).get("phase")
