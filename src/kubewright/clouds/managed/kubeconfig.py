"""Read the address and the credential from a kubeconfig that a cloud returns."""

from __future__ import annotations

import base64
from typing import Any

import yaml

from kubewright.clouds.managed.model import Connection
from kubewright.pki.kubeconfig import Credential


def connection_in(text: str | bytes) -> Connection:
    found = yaml.safe_load(text)["clusters"][0]["cluster"]
    return Connection(found["server"], _pem(found, "certificate-authority-data"))


def credential_in(text: str | bytes) -> Credential:
    user = yaml.safe_load(text)["users"][0]["user"]
    return Credential("", _pem(user, "client-certificate-data"), _pem(user, "client-key-data"))


def _pem(body: Any, key: str) -> str:
    return base64.b64decode(body[key]).decode()
