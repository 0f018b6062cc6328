"""Leave to controllers the few fields that a manifest may set, and that they change."""

from __future__ import annotations

import base64
from collections.abc import Callable
from copy import deepcopy

from kubewright.applier.objects import CRD_KIND, HOOKS, ObjectKey, key_of
from kubewright.kube.client import Object

_INJECTED = ("cert-manager.io/inject-", "service.beta.openshift.io/inject-cabundle")
# How the base64 of any PEM certificate starts.
_CERTIFICATE = base64.b64encode(b"-----BEGIN CERTIFIC")[:24].decode()


def without_controlled_fields(
    desired: Object, live: Object | None, is_scaled: Callable[[ObjectKey], bool]
) -> Object:
    """Return `desired`, with what an autoscaler, CA injector or role aggregation has set."""
    spec = desired.get("spec")
    if live and isinstance(spec, dict) and "replicas" in spec:
        running = live.get("spec", {}).get("replicas")
        if running not in (None, spec["replicas"]) and is_scaled(key_of(live)):
            return desired | {"spec": spec | {"replicas": running}}
    if desired["kind"] == "ClusterRole" and desired.get("aggregationRule"):
        return {key: value for key, value in desired.items() if key != "rules"}
    if desired["kind"] in (*HOOKS, CRD_KIND):
        return _with_injected_bundles(desired, live or {})
    return desired


def _with_injected_bundles(desired: Object, live: Object) -> Object:
    if not any("caBundle" in holder for holder in _bundle_holders(desired).values()):
        return desired
    desired, present = deepcopy(desired), _bundle_holders(live)
    asked = any(name.startswith(_INJECTED) for name in desired["metadata"].get("annotations") or ())
    for name, holder in _bundle_holders(desired).items():
        if "caBundle" in holder and (asked or not str(holder["caBundle"]).startswith(_CERTIFICATE)):
            del holder["caBundle"]
            if bundle := present.get(name, {}).get("caBundle"):
                holder["caBundle"] = bundle
    return desired


def _bundle_holders(body: Object) -> dict[str, Object]:
    spec = body.get("spec") or {}
    conversion = ((spec.get("conversion") or {}).get("webhook") or {}).get("clientConfig")
    hooks = {
        hook.get("name"): hook.get("clientConfig") or {} for hook in body.get("webhooks") or ()
    }
    return {"": conversion or spec, **hooks}
