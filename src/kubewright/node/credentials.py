"""Issue the certificates and keys of one machine from the cluster's keyring."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import datetime, timedelta

from kubewright.node.config.machine import (
    BACKUP_CREDENTIALS,
    ENCRYPTION_CONFIG,
    PKI,
    Facts,
    MachineConfig,
    fill,
)
from kubewright.pki import encryption
from kubewright.pki.certificates import KeyPair, Subject, Usage, issue
from kubewright.pki.keyring import CertificateAuthority, Keyring
from kubewright.pki.user_secrets import (
    BACKUP_SECRET,
    DOCKER_SECRET,
    ENCRYPTION_SECRET,
    SECRET_PREFIX,
)

RENEW_WITHIN = timedelta(days=180)
"""When a cluster renews certificates by itself: before an apply would call them due."""
_KUBELET_LOGINS = "/var/lib/kubelet/config.json"
OPTIONAL_FILES = (_KUBELET_LOGINS, BACKUP_CREDENTIALS)
"""Those that a machine has only while the cluster has their secret."""


def credentials(
    config: MachineConfig, facts: Facts, keyring: Keyring, now: datetime
) -> dict[str, str]:
    """Return the files' contents by path.

    Only the control plane gets a CA's key, and a worker gets nothing that could sign or decrypt.
    """
    files = {f"{PKI}/ca.crt": keyring.trusted(CertificateAuthority.KUBERNETES)}
    files |= certificates(config, facts, keyring.signer, now)
    if config.control_plane:
        signer = keyring.signer(CertificateAuthority.KUBERNETES)
        files |= {f"{PKI}/signer.crt": signer.certificate, f"{PKI}/signer.key": signer.key}
    if config.serves_api:
        files |= {
            f"{PKI}/etcd/ca.crt": keyring.trusted(CertificateAuthority.ETCD),
            f"{PKI}/front-proxy-ca.crt": keyring.trusted(CertificateAuthority.FRONT_PROXY),
            f"{PKI}/sa.key": keyring.service_account_key,
            f"{PKI}/sa.pub": keyring.service_account_public_keys,
            ENCRYPTION_CONFIG: _encryption_config(config, keyring),
        }
    if version := config.versions.get(SECRET_PREFIX + DOCKER_SECRET):
        files[_KUBELET_LOGINS] = keyring.user_secrets[DOCKER_SECRET][version]
    if version := config.versions.get(SECRET_PREFIX + BACKUP_SECRET):
        files[BACKUP_CREDENTIALS] = json.loads(keyring.user_secrets[BACKUP_SECRET][version])
    return files


def certificates(
    config: MachineConfig,
    facts: Facts,
    signer: Callable[[CertificateAuthority], KeyPair],
    now: datetime,
) -> dict[str, str]:
    """Return only the machine's own certificates and their keys."""
    files = {}
    for desired in config.certificates:
        subject = Subject(
            fill(desired.common_name, facts),
            tuple(desired.organizations),
            tuple(Usage(usage) for usage in desired.usages),
            # One fact may hold several names.
            tuple(name for each in desired.names for name in fill(each, facts).split()),
        )
        pair = issue(signer(CertificateAuthority(desired.ca)), subject, now=now)
        files[f"{PKI}/{desired.name}.crt"] = pair.certificate
        files[f"{PKI}/{desired.name}.key"] = pair.key
    return files


def _encryption_config(config: MachineConfig, keyring: Keyring) -> str:
    # Unlike aescbc, secretbox is authenticated; unlike aesgcm, it has no limit on writes per key.
    keys = [{"name": name, "secret": secret} for name, secret in keyring.encryption_keys]
    stored = {
        version: json.loads(text)["resources"]
        for version, text in keyring.user_secrets.get(ENCRYPTION_SECRET, {}).items()
    }
    entries = encryption.merged(
        {"secretbox": {"keys": keys}},
        stored.get(config.versions.get(SECRET_PREFIX + ENCRYPTION_SECRET, ""), []),
        [entry for entries in stored.values() for entry in entries],
        in_use=bool(config.settings.get("encryptionConfig")),
    )
    header = {"apiVersion": encryption.API_VERSION, "kind": encryption.KIND}
    return json.dumps(header | {"resources": entries})
