"""Store, list and delete the secrets that machines get, and the cluster's SSH key."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from secrets import token_hex

from kubewright.errors import Conflict, Invalid, KubewrightError, NotFound
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.stored.keyring import read_keyring
from kubewright.lifecycle.stored.records import checked, save, stored_manifest
from kubewright.lifecycle.stored.secret_files import (
    backup_credentials,
    docker_config,
    encryption_config,
)
from kubewright.pki.keyring import Keyring
from kubewright.pki.user_secrets import BACKUP_SECRET, DOCKER_SECRET, ENCRYPTION_SECRET
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.spec.document import API_VERSION, Document
from kubewright.store.cluster import ClusterStore
from kubewright.store.record import Record

_READERS: dict[str, Callable[[bytes], object]] = {
    BACKUP_SECRET: backup_credentials,
    DOCKER_SECRET: docker_config,
    ENCRYPTION_SECRET: encryption_config,
}


def create(context: Context, cluster: str, name: str, content: bytes, *, force: bool) -> None:
    """Store a secret in the keyring. The next apply gives it to new machines."""
    try:
        text = json.dumps(_READERS[name](content))
    except Invalid as error:
        raise KubewrightError(f"The file {error.message}.", fix=error.fix) from None
    store = context.state.cluster(cluster)
    _self_managed(store)
    if name == BACKUP_SECRET and not has_feature(store.read().cloud, Feature.SSH_HOSTS):
        raise KubewrightError(
            f"Only the ssh cloud takes the secret {name}.",
            fix="On other clouds, backups reach the state store without it.",
        )
    with store.lock("create secret"):
        record = store.read()
        if not record.applied:
            store.key_files.create_keyring(Keyring.generate(context.clock.now()).to_json())
        keyring, secrets = read_keyring(store), record.status.secrets
        versions = dict(keyring.user_secrets.get(name, {}))
        if name in secrets and versions.get(secrets[name]) == text:
            return
        if name in secrets and not force:
            message = f"The cluster {cluster} already has a secret {name}."
            raise Conflict(message, fix="Add --force to replace it.")
        # Random, since a digest would let whoever reads a plan test guesses at a password.
        versions[version := token_hex(4)] = text
        _write(store, keyring, name, versions)
        store.update(record, status=replace(record.status, secrets={**secrets, name: version}))


def names(context: Context, cluster: str, wanted: Sequence[str] = ()) -> list[str]:
    """Return the names of all secrets, or the wanted ones once they are known to exist."""
    record = context.state.cluster(cluster).read()
    return [name for name in wanted or sorted(record.status.secrets) if _version(record, name)]


def content(context: Context, cluster: str, name: str) -> str:
    store = context.state.cluster(cluster)
    version = _version(store.read(), name)
    return read_keyring(store).user_secrets[name][version]


def delete(context: Context, cluster: str, name: str) -> None:
    """Stop giving a secret to new machines. Encryption keys stay, to read what they wrote."""
    store = context.state.cluster(cluster)
    _version(store.read(), name)
    with store.lock("delete secret"):
        record = store.read()
        if name == ENCRYPTION_SECRET and stored_manifest(record).cluster.encryption_config:
            raise KubewrightError(
                f"The cluster {cluster} encrypts with the secret {name}.",
                fix="Set encryptionConfig to false first.",
            )
        if name == BACKUP_SECRET and stored_manifest(record).cluster.ssh.backup_store:
            raise KubewrightError(
                f"The cluster {cluster} uploads its backups with the secret {name}.",
                fix="Remove ssh.backupStore first.",
            )
        others = {key: each for key, each in record.status.secrets.items() if key != name}
        store.update(record, status=replace(record.status, secrets=others))


def set_ssh_key(context: Context, cluster: str, public_key: str | None) -> None:
    """Replace the cluster's SSHCredential, or with None remove it."""
    store = context.state.cluster(cluster)
    store.read()
    with store.lock("edit sshpublickey"):
        record = store.read()
        documents = [Document(each) for each in record.documents if each["kind"] != "SSHCredential"]
        if public_key is not None:
            key = {
                "apiVersion": API_VERSION,
                "kind": "SSHCredential",
                "metadata": {"name": "admin"},
            }
            documents.append(Document(key | {"spec": {"publicKey": public_key.strip()}}))
        elif len(documents) == len(record.documents):
            raise NotFound(f"The cluster {cluster} has no SSH public key.")
        save(store, checked(documents, record, must_start=False), record)


def _self_managed(store: ClusterStore) -> None:
    if not has_feature(store.read().cloud, Feature.SELF_MANAGED):
        raise KubewrightError(
            f"The cloud of cluster {store.name} runs its machines, which take no secret.",
            fix="Create a Kubernetes Secret, as one of `services`.",
        )


def _version(record: Record, name: str) -> str:
    if name not in record.status.secrets:
        known = ", ".join(sorted(record.status.secrets)) or "none"
        raise NotFound(f"The cluster {record.name} has no secret {name}.", fix=f"It has: {known}.")
    return record.status.secrets[name]


def _write(store: ClusterStore, keyring: Keyring, name: str, versions: Mapping[str, str]) -> None:
    """Keep every version: a machine that is not replaced yet asks for its own when it renews."""
    secrets = {**keyring.user_secrets, name: versions}
    store.key_files.write_keyring(replace(keyring, user_secrets=secrets).to_json())
