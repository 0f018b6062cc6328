"""Use a self-managed cluster's keyring. kubectl's plugin does, so this imports no model."""

from __future__ import annotations

import os
from datetime import timedelta

from kubewright.errors import KubewrightError
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.stored.applied import not_built
from kubewright.pki.certificates import ADMIN_GROUP, KeyPair, Subject, issue
from kubewright.pki.keyring import CertificateAuthority, Keyring
from kubewright.registry import has_feature
from kubewright.registry.features import Feature
from kubewright.store.cluster import CA_CERTIFICATE, PUBLIC_KEYS, ClusterStore
from kubewright.store.keys import KEYRING


def read_keyring(store: ClusterStore) -> Keyring:
    """Return the cluster's CAs and keys, or raise an error that says why there are none."""
    if (content := store.key_files.read_keyring()) is not None:
        return Keyring.from_json(content)
    if not store.read().applied:
        raise not_built(store)
    raise KubewrightError(
        f"The keys of the cluster {store.name} are missing from {store.url}.",
        fix=f"Restore {KEYRING} from a backup of the state store.",
    )


def read_public_keys(store: ClusterStore) -> Keyring:
    """Return the keyring without anything private, which needs no access to keys/."""
    if (content := store.read_file(PUBLIC_KEYS)) is None:
        return read_keyring(store).public()
    return Keyring.from_json(content)


def publish_keys(store: ClusterStore, keyring: Keyring) -> None:
    """Store the parts of the keyring that are no secret, where they differ."""
    trusted = keyring.trusted(CertificateAuthority.KUBERNETES).encode()
    for path, content in ((CA_CERTIFICATE, trusted), (PUBLIC_KEYS, keyring.public().to_json())):
        if store.read_file(path) != content:
            store.write_file(path, content)


def issue_admin_certificate(
    context: Context, name: str, lifetime: timedelta = timedelta(hours=1)
) -> KeyPair:
    """Sign an administrator's client certificate with the cluster's CA."""
    store = context.state.cluster(name)
    if has_feature(store.read().cloud, Feature.MANAGED):
        raise KubewrightError(
            f"The cloud of cluster {name} issues its credentials, and decides how long they last.",
            fix="Ask for no lifetime, as by leaving out --admin.",
        )
    # The name is for the audit log. The permissions come from the group.
    subject = Subject(f"kubewright:{os.environ.get('USER') or 'admin'}", (ADMIN_GROUP,))
    signer = read_keyring(store).signer(CertificateAuthority.KUBERNETES)
    return issue(signer, subject, now=context.clock.now(), lifetime=lifetime)
