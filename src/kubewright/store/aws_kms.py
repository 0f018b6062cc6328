"""Wrap a cluster's store key with a key of AWS KMS."""

from __future__ import annotations

import base64
from typing import Any

from botocore import exceptions
from botocore.config import Config

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.store.aws_login import new_session

CONTEXT_KEY = "kubewright:cluster"
"""The encryption context names the cluster, so that a role can be limited to one cluster's key."""
_TEMPORARY = ("ThrottlingException", "KMSInternalException", "DependencyTimeoutException")


def wrap(cluster: str, key_arn: str, content: bytes) -> str:
    answer = _call("encrypt", cluster, key_arn, Plaintext=content)
    return base64.b64encode(answer["CiphertextBlob"]).decode()


def unwrap(cluster: str, key_arn: str, text: str) -> bytes:
    if not key_arn.startswith("arn:"):
        raise KubewrightError("it is no KMS key")
    answer = _call("decrypt", cluster, key_arn, CiphertextBlob=base64.b64decode(text))
    return bytes(answer["Plaintext"])


def _call(operation: str, cluster: str, key_arn: str, **parameters: bytes) -> Any:
    config = Config(connect_timeout=5, read_timeout=20, retries={"mode": "standard"})
    try:
        client = new_session().create_client("kms", key_arn.split(":")[3], config=config)
        context = {CONTEXT_KEY: cluster}
        return getattr(client, operation)(KeyId=key_arn, EncryptionContext=context, **parameters)
    except (exceptions.ConnectionError, exceptions.HTTPClientError):
        raise TemporaryError(f"KMS does not answer for {key_arn}") from None
    except exceptions.ClientError as error:
        code = error.response["Error"]["Code"]
        raise (TemporaryError if code in _TEMPORARY else KubewrightError)(
            f"KMS refuses to {operation} with {key_arn}: {code}",
            fix="Check keyring.kmsKey, and that you have kms:Encrypt and kms:Decrypt on it.",
        ) from None
    except exceptions.BotoCoreError as error:
        raise KubewrightError(f"KMS cannot be used: {error}") from None
