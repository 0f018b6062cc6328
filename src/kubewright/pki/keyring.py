"""A cluster's secrets: its CAs, its service account key and its encryption key."""

from __future__ import annotations

import base64
import hashlib
import json
import secrets
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from kubewright.errors import KubewrightError
from kubewright.pki.certificates import KeyPair, new_ca


class CertificateAuthority(StrEnum):
    KUBERNETES = "kubernetes"
    ETCD = "etcd"
    FRONT_PROXY = "front-proxy"

    @property
    def common_name(self) -> str:
        return self.value if self is CertificateAuthority.KUBERNETES else f"{self.value}-ca"


_SERVICE_ACCOUNT = "service-account"
_ENCRYPTION = "encryption"
_USER_SECRETS = "user-secrets"
CAS = tuple(ca.value for ca in CertificateAuthority)
OTHER_KEYS = (_SERVICE_ACCOUNT, _ENCRYPTION)


@dataclass(frozen=True)
class Key:
    id: str
    public: str
    private: str = field(repr=False)


@dataclass(frozen=True)
class KeySet:
    """The keys for one purpose.

    All are trusted and the primary one is used, so they rotate in stages.
    """

    primary: str
    keys: tuple[Key, ...]

    @property
    def primary_first(self) -> list[Key]:
        return sorted(self.keys, key=lambda key: key.id != self.primary)

    @property
    def bundle(self) -> str:
        # In stored order: choosing another primary must not change what machines trust.
        return "".join(key.public for key in self.keys)


@dataclass(frozen=True)
class Keyring:
    sets: Mapping[str, KeySet] = field(repr=False)
    user_secrets: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)
    """What `create secret` was given, by the secret's name and then by version, oldest first."""

    @classmethod
    def generate(cls, now: datetime) -> Keyring:
        keys = {name: _new_key(name, now) for name in (*CAS, *OTHER_KEYS)}
        return cls({name: KeySet(key.id, (key,)) for name, key in keys.items()})

    @classmethod
    def from_json(cls, content: bytes) -> Keyring:
        try:
            stored = json.loads(content)
            sets = {name: _read_set(stored[name]) for name in (*CAS, *OTHER_KEYS)}
            return cls(sets, stored.get(_USER_SECRETS, {}))
        except (ValueError, KeyError, TypeError):
            # The cause is dropped because a decoding error carries the text, keys included.
            raise KubewrightError(
                "The cluster's keyring is damaged: it is cut short or lacks a key.",
                fix="Restore keys/keyring.json from a backup of the state store.",
            ) from None

    def to_json(self) -> bytes:
        stored: dict[str, object] = {name: asdict(each) for name, each in self.sets.items()}
        if self.user_secrets:
            stored[_USER_SECRETS] = self.user_secrets
        return json.dumps(stored, indent=2).encode() + b"\n"

    @cached_property
    def stamp(self) -> str:
        """A digest of the keys.

        Machines that were given theirs under another stamp are outdated.
        """
        ids = {
            name: [each.primary, *(key.id for key in each.keys)] for name, each in self.sets.items()
        }
        return hashlib.sha256(json.dumps(ids, sort_keys=True).encode()).hexdigest()[:16]

    def public(self) -> Keyring:
        """Return the keyring without its private keys and its secrets."""
        return Keyring(
            {
                name: replace(each, keys=tuple(replace(key, private="") for key in each.keys))
                for name, each in self.sets.items()
            }
        )

    def trusting_new(self, now: datetime, names: Collection[str] = CAS) -> Keyring:
        """Return the keyring with a successor for each of these keys that has none yet."""

        def staged(name: str, old: KeySet) -> KeySet:
            has_one = old.keys[-1].id != old.primary
            return old if has_one else KeySet(old.primary, (*old.keys, _new_key(name, now)))

        return self._with(names, staged)

    def issuing_from_new(self, names: Collection[str] = CAS) -> Keyring:
        return self._with(names, lambda _, old: KeySet(old.keys[-1].id, old.keys))

    def distrusting_old(self, names: Collection[str] = CAS, keep: Collection[str] = ()) -> Keyring:
        """Return the keyring with only the primary keys, and those whose ids are in `keep`."""

        def staged(_: str, old: KeySet) -> KeySet:
            return KeySet(old.primary, tuple(k for k in old.keys if k.id in (old.primary, *keep)))

        return self._with(names, staged)

    def _with(self, names: Collection[str], change: Callable[[str, KeySet], KeySet]) -> Keyring:
        changed = {name: change(name, self.sets[name]) for name in names}
        return replace(self, sets={**self.sets, **changed})

    def signer(self, ca: CertificateAuthority) -> KeyPair:
        key = self.sets[ca].primary_first[0]
        return KeyPair(key.public, key.private)

    def trusted(self, ca: CertificateAuthority) -> str:
        return self.sets[ca].bundle

    @property
    def service_account_key(self) -> str:
        return self.sets[_SERVICE_ACCOUNT].primary_first[0].private

    @property
    def service_account_public_keys(self) -> str:
        return self.sets[_SERVICE_ACCOUNT].bundle

    @property
    def encryption_keys(self) -> list[tuple[str, str]]:
        """The keys' names and base64 secrets.

        The API server encrypts with the first and reads with any.
        """
        return [(key.id, key.private) for key in self.sets[_ENCRYPTION].primary_first]


def _read_set(stored: Any) -> KeySet:
    keys = tuple(Key(key["id"], key["public"], key["private"]) for key in stored["keys"])
    if stored["primary"] not in [key.id for key in keys]:
        raise ValueError("no primary key")
    return KeySet(stored["primary"], keys)


def _new_id() -> str:
    return f"key-{secrets.token_hex(4)}"


def _new_key(name: str, now: datetime) -> Key:
    if name == _SERVICE_ACCOUNT:
        return _service_account_key()
    if name == _ENCRYPTION:
        return Key(_new_id(), "", base64.b64encode(secrets.token_bytes(32)).decode())
    pair = new_ca(CertificateAuthority(name).common_name, now)
    return Key(_new_id(), pair.certificate, pair.key)


def _service_account_key() -> Key:
    # RSA, because RS256 is the one algorithm that every outside verifier of tokens accepts.
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = serialization.Encoding.PEM
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    private = key.private_bytes(
        pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    return Key(_new_id(), public.decode(), private.decode())
