"""Write the OIDC discovery document and key set, which verify service account tokens."""

from __future__ import annotations

import base64
import hashlib
import re
from typing import Any, cast

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa


def discovery_document(issuer: str) -> dict[str, Any]:
    return {
        "issuer": issuer,
        "jwks_uri": f"{issuer}/openid/v1/jwks",
        "authorization_endpoint": "urn:kubernetes:programmatic_authorization",
        "response_types_supported": ["id_token"],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["RS256"],
        "claims_supported": ["sub", "iss"],
    }


def key_set(public_keys: str) -> dict[str, Any]:
    blocks = re.findall(r"-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----", public_keys)
    return {"keys": [_key(block) for block in blocks]}


def _key(pem: str) -> dict[str, str]:
    key = cast(rsa.RSAPublicKey, serialization.load_pem_public_key(pem.encode()))
    der = key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    numbers = key.public_numbers()
    modulus, exponent = (n.to_bytes((n.bit_length() + 7) // 8) for n in (numbers.n, numbers.e))
    # The API server names a key in each token by this digest.
    parts = {"kid": hashlib.sha256(der).digest(), "n": modulus, "e": exponent}
    encoded = {k: base64.urlsafe_b64encode(v).decode().rstrip("=") for k, v in parts.items()}
    return {"use": "sig", "kty": "RSA", "alg": "RS256", **encoded}
