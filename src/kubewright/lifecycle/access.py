"""How a person reaches a cluster: its kubeconfig entry, and certificates to log in with."""

from __future__ import annotations

import base64
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from cryptography import x509

from kubewright.errors import KubewrightError, NotFound, TemporaryError
from kubewright.lifecycle.context import Context
from kubewright.pki import kubeconfig_file
from kubewright.pki.certificates import ADMIN_GROUP, BACKDATING, KeyPair, Subject, issue
from kubewright.pki.keyring import Authority, Keyring
from kubewright.pki.kubeconfig import Credential, Entry, embedded_user, exec_credential, exec_user
from kubewright.pki.kubeconfig_document import Document, Kind
from kubewright.store.cluster import AUTHORITY, KEYRING, ClusterStore, Record

CREDENTIAL_LIFETIME = timedelta(hours=1)

Login = timedelta | str | None
"""An embedded certificate's lifetime, a user that the kubeconfig has, or None for the plugin."""

# Without -P, a folder that kubectl runs in could supply the modules that read the keys.
_PLUGIN = ["-P", "-m", "kubewright", "credential"]
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+")


class NoAddress(KubewrightError):
    """The control plane has failed, and its cloud does not say where it is."""


@dataclass(frozen=True)
class Identity:
    """What tells a cluster's kubeconfig entry from that of another cluster with its name."""

    name: str
    endpoint: str | None
    authority: bytes | None


def entry(context: Context, name: str, login: Login = None, *, server: str | None = None) -> Entry:
    """Only an embedded certificate needs access to the cluster's keys."""
    if server is not None and not re.fullmatch(r"https://[^\s/?#]+[^\s?#]*", server):
        raise KubewrightError(
            f"{server!r} is not an https URL.", fix="Write it like https://api.example.com:6443."
        )
    store = context.state.cluster(name)
    # Only here, since a damaged one must not stand in the way of a delete.
    store.authority()
    identity = identify(context, name)
    if not identity.endpoint or not identity.authority:
        raise not_built(store)
    user: Mapping[str, Any] | str
    if isinstance(login, str):
        user = login
    elif login is None:
        user = plugin_user(context.state.url, name)
    else:
        user = embedded_user(administrator(context, name, login))
    return Entry(name, server or identity.endpoint, identity.authority.decode(), user)


def plugin_user(state_url: str, name: str) -> dict[str, Any]:
    return exec_user(sys.executable, [*_PLUGIN, "--state", state_url, "--name", name])


def credential(context: Context, name: str) -> dict[str, Any]:
    return exec_credential(short_login(context, name))


def short_login(context: Context, name: str) -> KeyPair | Credential:
    if context.state.cluster(name).read().is_managed:
        from kubewright.lifecycle.cluster import Cluster

        return Cluster.built(context, name).cloud_login.credential()
    return administrator(context, name, CREDENTIAL_LIFETIME)


def built_record(context: Context, name: str) -> Record:
    store = context.state.cluster(name)
    record = store.read()
    if not record.built:
        raise not_built(store)
    return record


def is_built(context: Context, name: str) -> bool:
    store = context.state.cluster(name)
    return not store.made_by_kops() and "endpoint" in store.read().pins


def login_in_use(paths: Sequence[Path], name: str) -> Login:
    """How the kubeconfig logs in to a cluster now, so that a new entry can do the same."""
    context = _visible(paths, "context", name)
    user = context.get("user")
    body = _visible(paths, "user", user) if user and context.get("cluster") == name else {}
    if not body:
        return None
    if user != name:
        return str(user)
    plugin = body.get("exec")
    if isinstance(plugin, Mapping) and list(plugin.get("args") or [])[: len(_PLUGIN)] == _PLUGIN:
        return None
    return _administrator_lifetime(body.get("client-certificate-data")) or name


def identify(context: Context, name: str) -> Identity:
    store = context.state.cluster(name)
    record = store.read()
    endpoint = record.pins.get("endpoint")
    if endpoint == "" and record.built:
        from kubewright.lifecycle.cluster import Cluster

        # Terraform made the load balancer or the cluster, so nothing has stored its address.
        with suppress(TemporaryError, NotFound, NoAddress):
            if (cluster := Cluster.built(context, name)).is_managed:
                found = cluster.cloud_login.connection
                return Identity(name, found.server, found.authority.encode())
            endpoint = cluster.cloud.endpoint()
    return Identity(name, endpoint, store.read_file(AUTHORITY))


def server_in_use(paths: Sequence[Path], identity: Identity) -> str | None:
    """The address in the kubeconfig's entry of that name, if the entry is for this cluster."""
    cluster = _visible(paths, "cluster", identity.name)
    trusted = base64.b64decode(str(cluster.get("certificate-authority-data", "")))
    # During a rotation each side may have an authority that the other lacks.
    ours = set(_CERTIFICATE.findall(trusted)) & set(_CERTIFICATE.findall(identity.authority or b""))
    server = cluster.get("server")
    return str(server) if server and (ours or server == identity.endpoint) else None


def forget(paths: Sequence[Path], identity: Identity) -> list[Path]:
    """Take a cluster out of the kubeconfig. Returns the files that changed."""
    if not identity.endpoint:
        return []
    servers = [identity.endpoint]
    # An entry that was exported with another address is known by its authority.
    cluster = _visible(paths, "cluster", identity.name)
    authority = base64.b64encode(identity.authority or b"").decode()
    if authority and cluster.get("certificate-authority-data") == authority:
        servers.append(str(cluster.get("server")))
    changed = [
        path
        for server in dict.fromkeys(servers)
        for path in kubeconfig_file.remove(paths, identity.name, server)
    ]
    return list(dict.fromkeys(changed))


def administrator(context: Context, name: str, lifetime: timedelta) -> KeyPair:
    store = context.state.cluster(name)
    if (content := store.read_file(KEYRING)) is None:
        raise no_keys(store)
    # The name is for the audit log. The rights come from the group.
    subject = Subject(f"kubewright:{os.environ.get('USER') or 'admin'}", (ADMIN_GROUP,))
    signer = Keyring.from_json(content).signer(Authority.KUBERNETES)
    return issue(signer, subject, now=context.clock.now(), lifetime=lifetime)


def _administrator_lifetime(data: object) -> timedelta | None:
    try:
        certificate = x509.load_pem_x509_certificate(base64.b64decode(str(data)))
    except ValueError:
        return None
    groups = certificate.subject.get_attributes_for_oid(x509.NameOID.ORGANIZATION_NAME)
    if [group.value for group in groups] != [ADMIN_GROUP]:
        return None
    return certificate.not_valid_after_utc - certificate.not_valid_before_utc - BACKDATING


def _visible(paths: Sequence[Path], kind: Kind, name: str) -> Mapping[str, Any]:
    """As with kubectl, the first file to define a name wins."""
    files = (Document(path).bodies(kind) for path in paths)
    return next((bodies[name] for bodies in files if name in bodies), {})


def no_keys(store: ClusterStore) -> KubewrightError:
    if (record := store.read()).is_managed:
        return KubewrightError(
            f"The cloud of cluster {store.name} issues its credentials, and decides how long they "
            "last.",
            fix="Ask for no lifetime, as by leaving out --admin.",
        )
    if not record.built:
        return not_built(store)
    return KubewrightError(
        f"The keys of the cluster {store.name} are missing from {store.url}.",
        fix=f"Restore {KEYRING} from a backup of the state store.",
    )


def not_built(store: ClusterStore) -> NotFound:
    return NotFound(
        f"The cluster {store.name} at {store.url} has not been built yet.",
        fix=f"Build it with `kubewright update cluster {store.name} --yes`.",
    )
