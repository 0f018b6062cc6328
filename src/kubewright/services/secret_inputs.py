"""Read what a service gets from outside the repository's plain text: SOPS files and variables."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from kubewright.applier.documents import read_file
from kubewright.applier.hidden_fields import is_naming, values_of
from kubewright.binaries import sops
from kubewright.errors import Invalid
from kubewright.events import Listener
from kubewright.spec.yaml.origin import Origin

PLACEHOLDER = "SecretNotCompared000"
"""Stands for a secret that is not at hand. It is valid base64, too."""

_CIPHERTEXT = re.compile(rb"""["']?ENC\[AES256_GCM,data:[^]]*,type:(\w+)\]["']?""")
_SOPS_SECTION = re.compile(rb"(?:^|[\r\n])(?:sops:|sops_mac=|\[sops\])")
_BY_TYPE = {"int": 1, "float": 1.5, "bool": True}


class SecretMissing(Invalid):
    """A variable is unset, or no key to a file is at hand."""


def is_encrypted(content: bytes) -> bool:
    """Return whether the file itself is SOPS', and not just an object that holds such a file."""
    if not _CIPHERTEXT.search(content):
        return False
    if b"lastmodified" not in content:
        raise Invalid("has SOPS' ciphertext, but has lost its sops section", "Restore the file.")
    with suppress(ValueError):
        return "sops" in json.loads(content)
    # That kind is decrypted in the cluster, by its operator.
    return bool(_SOPS_SECTION.search(content)) and b"kind: SopsSecret" not in content


class SecretInputs:
    """Gives one service its secrets, and remembers them so that they can be masked."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.values: list[str] = []
        self.is_used = False

    def variable(self, name: str) -> str:
        self.is_used = True
        # CI sets a secret that does not exist to the empty string.
        if not (value := os.environ.get(name)):
            state = "is empty" if name in os.environ else "is not set"
            fix = "Export it. A preview with --read-only needs no secrets."
            raise SecretMissing(f"the environment variable {name} {state}", fix)
        self.values.append(value)
        return value

    def opened(self, content: bytes) -> bytes:
        """Return a file's content, decrypted if SOPS has encrypted it."""
        if not is_encrypted(content):
            return content
        self.is_used, store = True, _store_of(content)
        try:
            plain = sops.decrypt(content.removeprefix(b"\xef\xbb\xbf"), store, self._listener)
        except sops.NoSopsKey as error:
            fix = (
                "Provide one of those keys, such as with SOPS_AGE_KEY_FILE. "
                "A preview with --read-only needs none."
            )
            raise SecretMissing(f"no key to it is at hand: {error.message}", fix) from None
        except sops.SopsFailed as error:
            said = error.message.partition(" File has ")[0]
            fix = "Restore the file, and change it only with `sops edit`."
            raise Invalid(f"sops says: {said}", fix) from None
        self.values += _secrets_in(content, plain, store)
        return plain


class Placeholders(SecretInputs):
    """Gives a service a placeholder for each secret, which needs no key."""

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._ciphertexts = b""

    @property
    def ciphertexts_hash(self) -> str:
        return hashlib.sha256(self._ciphertexts).hexdigest() if self._ciphertexts else ""

    def variable(self, name: str) -> str:
        return PLACEHOLDER

    def opened(self, content: bytes) -> bytes:
        if not is_encrypted(content):
            return content
        self._ciphertexts += b"".join(each[0] for each in _CIPHERTEXT.finditer(content))
        self.is_used, store = True, _store_of(content)
        if store == "binary":
            return f"# {PLACEHOLDER}\n".encode()
        if store in ("dotenv", "ini"):
            body = re.sub(rb"(?m)^sops_.*\n?", b"", content.partition(b"[sops]")[0])
            return _CIPHERTEXT.sub(PLACEHOLDER.encode(), body)
        # An object whose kind or name is encrypted cannot even be named.
        documents = [
            _with_placeholders({key: each for key, each in document.items() if key != "sops"})
            for document in _documents(content)
            if not _is_anonymous(document)
        ]
        texts = [json.dumps(each, ensure_ascii=False) for each in documents]
        return ("\n---\n".join(texts) or f"# {PLACEHOLDER}").encode()


def _store_of(content: bytes) -> str:
    """Return the format that sops wrote. The name may not show it, as in secrets.yaml.enc."""
    if re.search(rb"(?m)^sops_mac=", content):
        return "dotenv"
    if re.search(rb"(?m)^\[sops\]", content):
        return "ini"
    with suppress(ValueError):
        found = json.loads(content)
        is_binary = found.keys() == {"data", "sops"} and isinstance(found["data"], str)
        return "binary" if is_binary else "json"
    return "yaml"


def _documents(content: bytes) -> list[Any]:
    from kubewright.spec.yaml.kubernetes import read_all

    return read_all(content, Origin.ACCEPTED)


def _secrets_in(encrypted: bytes, plain: bytes, store: str) -> list[str]:
    if store in ("yaml", "json"):
        return list(_decrypted(_documents(encrypted), _documents(plain), ""))
    text = plain.decode(errors="replace")
    if store != "binary":
        return [line.partition("=")[2].strip() for line in text.splitlines() if "=" in line]
    with suppress(Invalid):
        return [text, *(str(value) for each in read_file(plain) for value in values_of(each))]
    return [text]


def _decrypted(encrypted: Any, plain: Any, field: str) -> Iterator[str]:
    """Yield the values that were encrypted. `encrypted_regex` leaves the others in the clear."""
    if isinstance(encrypted, dict) and isinstance(plain, dict):
        for key, value in plain.items():
            yield from _decrypted(encrypted.get(key), value, f"{field}.{key}".removeprefix("."))
    elif isinstance(encrypted, list) and isinstance(plain, list):
        # sops keeps a comment in a list as an item of its own.
        items = [each for each in encrypted if not str(each).endswith(",type:comment]")]
        for before, after in zip(items, plain, strict=False):
            yield from _decrypted(before, after, field)
    elif encrypted != plain and not isinstance(plain, bool | None) and not is_naming(field):
        yield str(plain)


def _is_anonymous(document: dict[str, Any]) -> bool:
    metadata = document.get("metadata")
    if "apiVersion" not in document or not isinstance(metadata, dict):
        return False
    names = (document.get("kind"), metadata.get("name"), metadata.get("namespace"))
    return any(str(each).startswith("ENC[") for each in names)


def _with_placeholders(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _with_placeholders(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_with_placeholders(x) for x in data if not str(x).endswith(",type:comment]")]
    if match := _CIPHERTEXT.fullmatch(str(data).encode()):
        return _BY_TYPE.get(match[1].decode(), PLACEHOLDER)
    return data
