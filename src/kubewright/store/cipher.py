"""Encrypt with AES-256-GCM. A ciphertext starts with its random nonce.

The imports are late, because most commands meet nothing that is encrypted and start sooner so.
"""

from __future__ import annotations

import os

_NONCE_BYTES = 12


def encrypt(key: bytes, content: bytes) -> bytes:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, content, None)


def decrypt(key: bytes, content: bytes) -> bytes:
    """Return the plain text, or raise ValueError if it is damaged or under another key."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        return AESGCM(key).decrypt(content[:_NONCE_BYTES], content[_NONCE_BYTES:], None)
    except InvalidTag:
        raise ValueError("it does not decrypt") from None
