"""Give, list and revoke limited logins. Each is a ServiceAccount, its bindings and a token."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal, get_args

from kubewright.addons.rbac import binding, cluster_role
from kubewright.applier.objects import key_of, with_metadata
from kubewright.errors import KubewrightError, NotFound
from kubewright.events import Notice
from kubewright.kube.client import Client, Object
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import applied_cluster
from kubewright.lifecycle.use_cases import access
from kubewright.pki.kubeconfig import Entry
from kubewright.spec.model.values import choose
from kubewright.store.provenance import current_user

LoginRole = Literal["view", "edit", "admin"]

NAMESPACE = "kubewright-access"
SHORTEST = timedelta(minutes=10)
"""The API server issues no token for less."""
_LABEL = "kubewright/login"
_NOTE = "kubewright/login-"
_ACCOUNTS = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts"
_RBAC = "rbac.authorization.k8s.io"
_READ = ("get", "list", "watch")
# What the role `view` lacks, and `kubectl get nodes` or a preview needs. None of it is a secret.
_VIEW_CLUSTER = cluster_role(
    "kubewright:view-cluster",
    ("", ("nodes", "persistentvolumes"), _READ),
    ("admissionregistration.k8s.io", ("*",), _READ),
    ("apiextensions.k8s.io", ("customresourcedefinitions",), _READ),
    ("apiregistration.k8s.io", ("apiservices",), _READ),
    ("networking.k8s.io", ("ingressclasses",), _READ),
    ("scheduling.k8s.io", ("priorityclasses",), _READ),
    ("storage.k8s.io", ("*",), _READ),
    (_RBAC, ("*",), _READ),
)
_VIEW_CLUSTER["rules"].append({"nonResourceURLs": ["/metrics"], "verbs": ["get"]})


@dataclass(frozen=True)
class Login:
    name: str
    role: str
    namespaces: tuple[str, ...]
    """Empty for the whole cluster."""
    expires: str
    """When the last of its tokens does."""
    granted_by: str


def grant(
    context: Context,
    cluster: str,
    name: str,
    role: LoginRole,
    namespaces: Collection[str],
    lifetime: timedelta,
    server: str | None = None,
) -> Entry:
    """Return a kubeconfig entry for a new token. The name's earlier tokens get this role too."""
    _check(name, role, lifetime)
    entry = access.entry(context, cluster, name, server=server)
    client = applied_cluster(context, cluster).client
    existing = [each["name"] for each in client.find_metadata("/api/v1/namespaces")]
    if missing := [each for each in namespaces if each not in existing]:
        message = f"The cluster {cluster} has no namespace {missing[0]}."
        raise NotFound(message, fix=choose(missing[0], existing))
    client.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
    metadata = {"name": name, "namespace": NAMESPACE, "labels": {_LABEL: name}}
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}
    notes = client.apply(account)["metadata"].get("annotations", {})
    wanted = _bindings(name, role, namespaces)
    _remove_bindings(client, name, keep=wanted)
    for body in wanted if namespaces else [_VIEW_CLUSTER, *wanted]:
        client.apply(body)
    seconds = int(lifetime.total_seconds())
    token = client.create(f"{_ACCOUNTS}/{name}/token", {"spec": {"expirationSeconds": seconds}})
    expires = token["status"]["expirationTimestamp"]
    recorded = {
        "role": role,
        "namespaces": ",".join(sorted(namespaces)),
        "expires": max(expires, notes.get(f"{_NOTE}expires", "")),
        "granted-by": current_user(),
    }
    annotations = {_NOTE + key: value for key, value in recorded.items()}
    client.patch(f"{_ACCOUNTS}/{name}", {"metadata": {"annotations": annotations}})
    is_shorter = token["spec"]["expirationSeconds"] < seconds
    text = f"The login of {name} expires at {expires}"
    text += ", since the cluster allows no longer one." if is_shorter else "."
    context.listener(Notice(text, warning=is_shorter))
    return replace(entry, user={"token": token["status"]["token"]})


def logins(context: Context, cluster: str) -> list[Login]:
    found = []
    for each in applied_cluster(context, cluster).client.find_metadata(
        _ACCOUNTS, labelSelector=_LABEL
    ):
        keys = ("role", "namespaces", "expires", "granted-by")
        role, places, expires, by = (each.get("annotations", {}).get(_NOTE + k, "") for k in keys)
        found.append(Login(each["name"], role, tuple(filter(None, places.split(","))), expires, by))
    return found


def find(context: Context, cluster: str, name: str) -> Login:
    known = {each.name: each for each in logins(context, cluster)}
    if name not in known:
        fix = choose(name, known) if known else "It has none."
        raise NotFound(f"The cluster {cluster} has no login {name}.", fix=fix)
    return known[name]


def revoke(context: Context, cluster: str, name: str) -> None:
    """End every token of the name, for good: a token names its ServiceAccount by uid."""
    find(context, cluster, name)
    client = applied_cluster(context, cluster).client
    # The bindings go first: the API server trusts a token that it has seen for some seconds more.
    _remove_bindings(client, name, keep=())
    client.delete(f"{_ACCOUNTS}/{name}")


def _check(name: str, role: str, lifetime: timedelta) -> None:
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?", name):
        fix = "Use up to 63 lower-case letters, digits, dots and dashes."
        raise KubewrightError(f"{name!r} cannot name a ServiceAccount.", fix=fix)
    if role not in get_args(LoginRole):
        raise KubewrightError(f"{role!r} is not a role.", fix=choose(role, get_args(LoginRole)))
    if lifetime < SHORTEST:
        raise KubewrightError("A login lasts at least 10 minutes.", fix="Ask for 10m or more.")


def _bindings(name: str, role: str, namespaces: Collection[str]) -> list[Object]:
    def bound(target: str) -> Object:
        title = f"kubewright:login:{name}:{target.removeprefix('kubewright:')}"
        body = binding(title, target, kind="ServiceAccount", name=name, namespace=NAMESPACE)
        return with_metadata(body, labels={_LABEL: name})

    if not namespaces:
        return [bound(role), bound(_VIEW_CLUSTER["metadata"]["name"])]
    body = bound(role)
    return [
        body | {"kind": "RoleBinding", "metadata": body["metadata"] | {"namespace": namespace}}
        for namespace in namespaces
    ]


def _remove_bindings(client: Client, name: str, keep: Collection[Object]) -> None:
    kept = set(map(key_of, keep))
    for kind in ("ClusterRoleBinding", "RoleBinding"):
        path = client.collection_of(f"{_RBAC}/v1", kind)
        for metadata in client.find_metadata(path, labelSelector=f"{_LABEL}={name}"):
            live = {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata}
            if key_of(live) not in kept:
                client.discard(live)
