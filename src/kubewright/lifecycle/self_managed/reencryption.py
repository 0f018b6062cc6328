"""Write every encrypted object again, so that none depends on an earlier key."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace

from kubewright.clock import Task
from kubewright.kube.client import ApiError, Client, Object
from kubewright.kube.parallel import in_parallel
from kubewright.lifecycle.self_managed import etcd
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.self_managed.machines.waits import Waits
from kubewright.pki.encryption import covers
from kubewright.pki.user_secrets import ENCRYPTION_SECRET

_TOKENS = "type=kubernetes.io/service-account-token"


def rewrite_encrypted(cluster: SelfManagedCluster, waits: Waits) -> Task:
    """Rewrite the objects, and record that etcd's data needs only the primary key."""
    client, done = cluster.client, set[str]()

    def rewrite() -> None:
        for version, kind in _encrypted_kinds(cluster):
            listed = client.find_metadata(client.collection_of(version, kind))
            bodies = ({"apiVersion": version, "kind": kind, "metadata": each} for each in listed)
            in_parallel(touch, [path for path in map(client.path_of, bodies) if path not in done])
        _renew_tokens(client)

    def touch(path: str) -> None:
        # The API server writes even an unchanged object if an older key encrypted it.
        _patch(client, path, {})
        done.add(path)

    yield from waits.watch("every Secret to be rewritten", rewrite)
    etcd.publish_settings(cluster.update_status(lambda status: replace(status, etcd_keys=())))


def _encrypted_kinds(cluster: SelfManagedCluster) -> Iterator[tuple[str, str]]:
    """Yield Secrets, and whatever a configuration of the user's has ever encrypted."""
    stored = cluster.keyring.user_secrets.get(ENCRYPTION_SECRET, {}).values()
    entries = (entry for text in stored for entry in json.loads(text)["resources"])
    patterns = {"secrets", *(name for entry in entries for name in entry["resources"])}
    seen = set()
    for version in cluster.client.api_versions() if stored else ["v1"]:
        group = version.rpartition("/")[0]
        for each in cluster.client.resources(version):
            name = f"{each['name']}.{group}".removesuffix(".")
            is_stored = {"list", "patch"} <= set(each["verbs"])
            if is_stored and name not in seen and any(covers(one, name) for one in patterns):
                seen.add(name)
                yield version, each["kind"]


def _renew_tokens(client: Client) -> None:
    """Have the controller sign each long-lived token again, which it does for one that is gone."""
    for each in client.find_metadata("/api/v1/secrets", fieldSelector=_TOKENS):
        path = f"/api/v1/namespaces/{each['namespace']}/secrets/{each['name']}"
        _patch(client, path, {"data": {"token": None}})


def _patch(client: Client, path: str, patch: Object) -> None:
    try:
        client.patch(path, patch)
    except ApiError as error:
        if error.code != 404:
            error.message = f"{path} cannot be rewritten: {error.message}"
            error.args = (error.message,)
            raise
