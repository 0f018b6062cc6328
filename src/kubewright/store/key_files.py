"""A cluster's keys/ directory: its keyring, wrapping both of its files, and a new store key."""

from __future__ import annotations

import json
from collections.abc import Collection
from contextlib import suppress

from kubewright.errors import KubewrightError
from kubewright.store.blobs import Blobs
from kubewright.store.keys import KEYRING, SEALED, STORE_KEY, StoreKey, sealed_member
from kubewright.store.wrapping import wrap

_MAY_BE_SEALED = ("cluster.json", KEYRING, "history/", "services/", "nodes/")


class KeyFiles:
    """Whoever writes through this holds the cluster's lock."""

    def __init__(self, blobs: Blobs, cluster: str, url: str, key: StoreKey) -> None:
        self._blobs, self._cluster, self._url, self._key = blobs, cluster, url, key

    def read_keyring(self) -> bytes | None:
        content = self._read(KEYRING)
        try:
            return content and self._key.open_file(content)
        except ValueError as error:
            fix = "Restore keys/ from a backup of the state store."
            raise KubewrightError(f"{self._url}/{KEYRING} is damaged: {error}.", fix=fix) from None

    def write_keyring(self, content: bytes) -> None:
        self._blobs.write(f"{self._cluster}/{KEYRING}", self._protected(content))

    def create_keyring(self, content: bytes) -> bool:
        """Write the keyring unless there is one. Says whether it was written."""
        return self._blobs.create(f"{self._cluster}/{KEYRING}", self._protected(content))

    def wrap_for(self, recipients: Collection[str], *, adding: bool = False) -> None:
        """Wrap the store key and, through it, the keyring. With no recipients, unwrap both."""
        self._key.wrap_for(recipients, wrap, adding=adding)
        if not self.are_wrapped_for(self._key.recipients()):
            self.write_keyring(self.read_keyring() or b"")

    def are_wrapped_for(self, recipients: Collection[str]) -> bool:
        keyring = self._read(KEYRING)
        fits = keyring is None or bool(sealed_member(keyring)) == bool(recipients)
        return fits and self._key.recipients() == sorted(recipients)

    def rotate_store_key(self) -> None:
        """Encrypt everything anew. The old key goes last, so a run that is killed loses nothing."""
        key = self._key
        key.add_new(wrap)
        paths = (each.partition("/")[2] for each in self._blobs.files(self._cluster))
        for path in (each for each in paths if each.startswith(_MAY_BE_SEALED)):
            # A damaged file must not keep the old key in use.
            with suppress(ValueError):
                if text := sealed_member(content := self._read(path) or b""):
                    fields = json.loads(content) | {SEALED: key.seal(key.unseal(text))}
                    content = json.dumps(fields, indent=2).encode()
                    self._blobs.write(f"{self._cluster}/{path}", content)
        key.drop_old(wrap)

    def _protected(self, keyring: bytes) -> bytes:
        is_wrapped = self._read(STORE_KEY) and self._key.recipients()
        return self._key.seal_file(keyring) if is_wrapped else keyring

    def _read(self, path: str) -> bytes | None:
        blob = self._blobs.read(f"{self._cluster}/{path}")
        return blob.content if blob else None
