"""One cluster's kubeconfig, and the credentials that go in it."""

from __future__ import annotations

import base64
import io
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ruamel.yaml import YAML

    from kubewright.pki.certificates import KeyPair

EXEC_API_VERSION = "client.authentication.k8s.io/v1"
# Clients ask for a new certificate this long before the old one ends.
RENEWAL_MARGIN = timedelta(minutes=1)

_YAML_1_1_BOOLEAN = re.compile("y|n|yes|no|on|off", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Credential:
    """What a managed cloud hands out: a token, or a certificate and its key as PEM."""

    token: str = ""
    certificate: str = ""
    key: str = ""
    expires: datetime | None = None


@dataclass(frozen=True)
class Entry:
    """A cluster, a context and a user that share one name."""

    name: str
    server: str
    ca: str = field(repr=False)
    user: Mapping[str, Any] | str = field(repr=False)
    """The body of a `user`, or the name of one that the kubeconfig already has."""

    @property
    def user_name(self) -> str:
        return self.user if isinstance(self.user, str) else self.name

    @property
    def cluster(self) -> dict[str, str]:
        return {"server": self.server, "certificate-authority-data": _encode(self.ca)}

    @property
    def context(self) -> dict[str, str]:
        return {"cluster": self.name, "user": self.user_name}


def embedded_user(pair: KeyPair | Credential) -> dict[str, Any]:
    if token := getattr(pair, "token", ""):
        return {"token": token}
    return {
        "client-certificate-data": _encode(pair.certificate),
        "client-key-data": _encode(pair.key),
    }


def exec_user(command: str, args: Sequence[str], interactive_mode: str = "Never") -> dict[str, Any]:
    return {
        "exec": {
            "apiVersion": EXEC_API_VERSION,
            "command": command,
            "args": list(args),
            "interactiveMode": interactive_mode,
        }
    }


def exec_credential(pair: KeyPair | Credential) -> dict[str, Any]:
    """Return what an exec plugin prints for kubectl."""
    status = {"clientCertificateData": pair.certificate, "clientKeyData": pair.key}
    if token := getattr(pair, "token", ""):
        status = {"token": token}
    if pair.expires:
        status = {
            "expirationTimestamp": f"{pair.expires - RENEWAL_MARGIN:%Y-%m-%dT%H:%M:%SZ}"
        } | status
    return {"apiVersion": EXEC_API_VERSION, "kind": "ExecCredential", "status": status}


def as_document(entry: Entry) -> dict[str, Any]:
    users = [] if isinstance(entry.user, str) else [{"name": entry.name, "user": dict(entry.user)}]
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": entry.name, "cluster": entry.cluster}],
        "contexts": [{"name": entry.name, "context": entry.context}],
        "current-context": entry.name,
        "users": users,
    }


def to_yaml(entry: Entry) -> str:
    text = io.StringIO()
    yaml_codec().dump(quoted_for_kubectl(as_document(entry)), text)
    return text.getvalue()


def yaml_codec() -> YAML:
    """Return a YAML reader and writer that keeps comments and quotes, and folds no line."""
    from ruamel.yaml import YAML

    codec = YAML()
    codec.preserve_quotes = True
    codec.width = 2**30
    return codec


def quoted_for_kubectl(value: Any) -> Any:
    """Quote the strings that kubectl would misread: in its YAML 1.1, a cluster named `no` is a
    boolean.
    """
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString

    if isinstance(value, Mapping):
        return {key: quoted_for_kubectl(item) for key, item in value.items()}
    if isinstance(value, list):
        return [quoted_for_kubectl(item) for item in value]
    if isinstance(value, str) and _YAML_1_1_BOOLEAN.fullmatch(value):
        return DoubleQuotedScalarString(value)
    return value


def _encode(pem: str) -> str:
    return base64.b64encode(pem.encode()).decode()


# Without -P, a directory that kubectl runs in could supply the modules that read the keys.
PLUGIN_ARGUMENTS = ["-P", "-m", "kubewright", "credential"]


def plugin_user(state_url: str, name: str) -> dict[str, Any]:
    return exec_user(sys.executable, [*PLUGIN_ARGUMENTS, "--state", state_url, "--name", name])
