"""The store key, which encrypts whatever in a cluster's directory can hold a secret.

An encrypted file is a JSON object whose member `sealed` is KEY-ID:BASE64, in AES-256-GCM. Its other
members are no secret. The agent reads these too.
"""

from __future__ import annotations

import base64
import hmac
import json
import os
from collections.abc import Callable, Collection
from typing import Any

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.store.blobs import Blobs
from kubewright.store.cipher import decrypt, encrypt

KEYRING = "keys/keyring.json"
STORE_KEY = "keys/store.json"
SEALED = "sealed"

Wrap = Callable[[str, str, bytes], str]
"""Encrypts a cluster's key for a recipient. It takes the cluster's name, the recipient, the key."""
Unwrap = Callable[[str, str, str], bytes]


class KeysUnavailable(KubewrightError):
    """The store key is missing, or the caller may not read it or cannot unwrap it."""


def sealed_member(content: bytes) -> str | None:
    """Return the encrypted part of a file, if it has one."""
    try:
        found = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return found.get(SEALED) if isinstance(found, dict) else None


class StoreKey:
    """One cluster's key. During a rotation there are several, and the last one encrypts."""

    def __init__(
        self, blobs: Blobs, path: str, url: str, unwrap: Unwrap | None, *, is_withheld: bool = False
    ) -> None:
        self._is_withheld = is_withheld
        self._blobs, self._path, self._url, self._unwrap = blobs, path, url, unwrap
        self._cluster = url.rpartition("/")[2]
        self._unwrapped: tuple[object, dict[str, str]] = (None, {})

    def check_available(self) -> None:
        self._keys()

    def seal(self, content: bytes) -> str:
        # Read anew, since another process may have rotated the key.
        name, key = list(self._keys().items())[-1]
        return f"{name}:{base64.b64encode(encrypt(base64.b64decode(key), content)).decode()}"

    def unseal(self, text: str) -> bytes:
        """Return the plain text, or raise ValueError if it is damaged."""
        name, _, encoded = str(text).partition(":")
        if not (key := self._unwrapped[1].get(name) or self._keys().get(name)):
            raise ValueError(f"it is encrypted with a key that {STORE_KEY} does not have")
        return decrypt(base64.b64decode(key), base64.b64decode(encoded))

    def seal_file(self, content: bytes, **public: object) -> bytes:
        return json.dumps({**public, SEALED: self.seal(content)}).encode()

    def open_file(self, content: bytes) -> bytes:
        """Return what a file holds, whether or not it is encrypted."""
        return self.unseal(text) if (text := sealed_member(content)) else content

    def hmac(self, content: bytes) -> str:
        key = hmac.digest(list(self._keys().values())[-1].encode(), b"hmac", "sha256")
        return hmac.digest(key, content, "sha256").hex()

    def recipients(self) -> list[str]:
        """Return the KMS keys and age recipients for which the key is wrapped."""
        return sorted(self._file().get("wrapped", ()))

    def create(self, recipients: Collection[str], wrap: Wrap) -> None:
        """Make the key, unless there is one. With recipients, it is never stored in the clear."""
        if not self._blobs.read(self._path):
            self._blobs.create(self._path, self._encode(_new_key(), recipients, wrap))

    def wrap_for(self, recipients: Collection[str], wrap: Wrap, *, adding: bool = False) -> None:
        """Wrap the key for these recipients, or with none store it in the clear."""
        kept = self._file().get("wrapped", {}) if adding else {}
        if sorted({*recipients, *kept}) != self.recipients():
            self._blobs.write(self._path, self._encode(self._keys(), recipients, wrap, kept))

    def check_can_wrap(self, recipients: Collection[str], wrap: Wrap) -> None:
        self._encode(_new_key(), recipients, wrap)

    def add_new(self, wrap: Wrap) -> None:
        keys = self._keys() | _new_key()
        self._blobs.write(self._path, self._encode(keys, self.recipients(), wrap))

    def drop_old(self, wrap: Wrap) -> None:
        keys = dict(list(self._keys().items())[-1:])
        self._blobs.write(self._path, self._encode(keys, self.recipients(), wrap))

    def _encode(
        self,
        keys: dict[str, str],
        recipients: Collection[str],
        wrap: Wrap,
        kept: dict[str, str] | None = None,
    ) -> bytes:
        stored: dict[str, object] = {"keys": keys}
        if recipients:
            plain = json.dumps(keys).encode()
            wrapped = {each: wrap(self._cluster, each, plain) for each in recipients}
            # Otherwise a mistyped recipient would lock everybody out.
            self._opened(wrapped)
            stored = {"wrapped": (kept or {}) | wrapped}
        return json.dumps(stored, indent=2).encode() + b"\n"

    def _keys(self) -> dict[str, str]:
        if (stored := self._file()) != self._unwrapped[0]:
            self._unwrapped = stored, stored.get("keys") or self._opened(stored["wrapped"])
        return self._unwrapped[1]

    def _opened(self, wrapped: dict[str, str]) -> dict[str, str]:
        reasons = []
        for recipient in sorted(wrapped):
            try:
                if self._unwrap:
                    opened = self._unwrap(self._cluster, recipient, wrapped[recipient])
                    return dict(json.loads(opened))
            except TemporaryError:
                raise
            except KubewrightError as error:
                reasons.append(f"  {recipient}: {error.message}")
        raise KeysUnavailable(
            "\n".join([f"You cannot unwrap the keys of the cluster {self._cluster}:", *reasons]),
            fix="You need kms:Decrypt on the KMS key, or an age identity in SOPS_AGE_KEY_FILE.",
        )

    def _file(self) -> dict[str, Any]:
        if self._is_withheld:
            raise KeysUnavailable("A read-only preview reads no key.", fix="Give it the manifest.")
        fix = f"Use a role that may read keys/, or restore {STORE_KEY} from a backup of the store."
        try:
            blob = self._blobs.read(self._path)
        except TemporaryError:
            raise
        except KubewrightError as error:
            message = f"The keys of the cluster {self._cluster} cannot be read. {error.message}"
            raise KeysUnavailable(message, fix=fix) from None
        if blob is None:
            message = f"The keys of the cluster {self._cluster} are missing from {self._url}."
            raise KeysUnavailable(message, fix=fix)
        try:
            stored = dict(json.loads(blob.content))
            if not dict(stored.get("keys") or stored["wrapped"]):
                raise KeyError
        except (ValueError, KeyError, TypeError):
            fix = "Restore it from a backup of the state store."
            raise KubewrightError(f"{self._url}/{STORE_KEY} is damaged.", fix=fix) from None
        return stored


def _new_key() -> dict[str, str]:
    return {f"key-{os.urandom(4).hex()}": base64.b64encode(os.urandom(32)).decode()}
