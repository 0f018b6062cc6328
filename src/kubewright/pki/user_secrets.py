"""The secrets that `create secret` stores: their names, and which version a machine gets."""

from __future__ import annotations

from collections.abc import Mapping

ENCRYPTION_SECRET = "encryptionconfig"
DOCKER_SECRET = "dockerconfig"
BACKUP_SECRET = "backupcredentials"
SECRET_PREFIX = "secret."
"""Among a cluster's and a machine's versions, it precedes the name of a secret."""


def secret_versions(versions: Mapping[str, str]) -> dict[str, str]:
    return {name: each for name, each in versions.items() if name.startswith(SECRET_PREFIX)}


def with_secrets(versions: Mapping[str, str], secrets: Mapping[str, str]) -> dict[str, str]:
    """Return the versions with those of exactly these secrets."""
    others = {name: each for name, each in versions.items() if not name.startswith(SECRET_PREFIX)}
    return others | {SECRET_PREFIX + name: version for name, version in secrets.items()}
