"""Wrap a cluster's store key for the recipients that `spec.keyring` names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from kubewright.errors import KubewrightError


def recipients_in(documents: Sequence[Mapping[str, Any]]) -> list[str]:
    section = documents[0].get("spec", {}).get("keyring", {}) if documents else {}
    return sorted({*filter(None, [section.get("kmsKey")]), *section.get("ageRecipients", ())})


def wrap(cluster: str, recipient: str, content: bytes) -> str:
    if recipient.startswith("arn:"):
        _check_sdk()
        from kubewright.store import aws_kms

        return aws_kms.wrap(cluster, recipient, content)
    from kubewright.binaries import sops

    try:
        return sops.encrypt_for_age(content, recipient).decode()
    except sops.SopsFailed as error:
        message = f"The keyring cannot be wrapped for {recipient}: {error.message}"
        raise KubewrightError(message, fix="Correct keyring.ageRecipients.") from None


def unwrap(cluster: str, recipient: str, text: str) -> bytes:
    if recipient.startswith("arn:"):
        _check_sdk()
        from kubewright.store import aws_kms

        return aws_kms.unwrap(cluster, recipient, text)
    from kubewright.binaries import sops

    try:
        return sops.decrypt(text.encode(), "binary")
    except sops.NoSopsKey:
        raise KubewrightError("sops finds no identity for it") from None


def _check_sdk() -> None:
    if not find_spec("botocore"):
        raise KubewrightError(
            "A KMS key needs AWS' SDK.", fix="Install Kubewright with the extra aws."
        )
