"""How other providers reach a cluster: the attributes, the data source and the credentials."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kubewright.errors import KubewrightError
from kubewright.pki.kubeconfig import EXEC_API_VERSION, Entry, embedded_user, exec_user, to_yaml
from kubewright.provider.protocol.handlers import (
    Call,
    Diagnostic,
    Path,
    Refused,
    Source,
    spell_path,
)
from kubewright.provider.protocol.schema import Attribute, ListOf, Object, Primitive, Schema
from kubewright.provider.protocol.unknown import Unknown, is_known
from kubewright.provider.protocol.values import Values
from kubewright.provider.settings import Settings
from kubewright.spec.durations import parse_duration
from kubewright.spec.names import MAX_CLUSTER_NAME, name_fault

if TYPE_CHECKING:
    from kubewright.lifecycle.context import Context
    from kubewright.store.record import Record

# Not this Python's path: a state is read on other machines.
PLUGIN: Values = {"api_version": EXEC_API_VERSION, "command": "kubewright"}


def _result(description: str, *, sensitive: bool = False) -> Attribute:
    return Attribute(Primitive.STRING, description, "computed", sensitive)


_NAME = {"name": Attribute(Primitive.STRING, "The cluster's name.", "required")}
_ADDRESS = {
    "host": _result("The API server's URL."),
    "cluster_ca_certificate": _result("The cluster's CA certificate, as PEM."),
}
_EXEC = {
    "api_version": _result("The version of the credential that the command prints."),
    "command": _result("The executable, which is looked up on PATH."),
    "args": Attribute(ListOf(Primitive.STRING), "Its arguments.", "computed"),
}
FACTS = _ADDRESS | {
    "exec": Attribute(Object(_EXEC), "The command that gives a client its credential.", "computed"),
    "kubeconfig": _result("A kubeconfig, as YAML. It runs that command, and holds no secret."),
    "id": _result("The cluster's name, known once the cluster exists."),
    "uid": _result("What tells this cluster from any other that has had its name."),
    "state_store": _result("The store that the cluster is recorded in."),
    "resolved_kubernetes_version": _result("The exact version of Kubernetes, like 1.34.3."),
}
# The kubernetes provider refuses an exec block whose command is unknown.
UNKNOWN_FACTS: Values = dict.fromkeys(FACTS, Unknown()) | {"exec": PLUGIN | {"args": Unknown()}}


def facts(context: Context, record: Record, earlier: Values | None = None) -> Values:
    """Return the values of FACTS. A cluster that is not built has no connection."""
    ca = context.state.cluster(record.name).ca_certificate()
    return _facts(context, record, record.status.endpoint, ca, earlier)


def found_facts(context: Context, record: Record) -> Values:
    """Return `facts`, with the cloud's address for a cluster that generated code has built."""
    from kubewright.lifecycle.use_cases.access import identify

    if "host" in (stored := facts(context, record)):
        return stored
    identity = identify(context, record.name)
    return _facts(context, record, identity.endpoint, identity.ca, None)


def as_promised(call: Call, cluster: str, found: Values, planned: Values) -> Values:
    """Return the facts with the planned values kept.

    Terraform fails an apply that departs from them.
    """
    kept = {name: planned[name] for name in found if name in planned and is_known(planned[name])}
    if not kept.items() <= found.items():
        detail = "Providers that connect to it learn of that from the next plan."
        call.warn(f"The connection to cluster {cluster} has changed", detail)
    return found | kept


def _facts(
    context: Context,
    record: Record,
    endpoint: str | None,
    ca: bytes | None,
    earlier: Values | None,
) -> Values:
    name, url = record.name, context.state.url
    values: Values = {"id": name, "name": name, "uid": record.id, "state_store": url}
    values["resolved_kubernetes_version"] = record.status.kubernetes
    if not record.applied or not ca or not endpoint:
        return values
    plugin: Values = PLUGIN | {"args": ["credential", "--state", url, "--name", name]}
    user = exec_user(plugin["command"], plugin["args"])
    entry = Entry(name, endpoint, ca.decode(), user)
    parts = {"host": entry.server, "cluster_ca_certificate": entry.ca, "exec": plugin}
    # The text stays as it is, whichever release wrote it, for as long as it says the same.
    if earlier and parts.items() <= earlier.items():
        return values | parts | {"kubeconfig": earlier["kubeconfig"]}
    return values | parts | {"kubeconfig": to_yaml(entry)}


def check_duration(value: object, path: Path, *, positive: bool = True) -> None:
    if isinstance(value, str):
        try:
            parse_duration(value, positive=positive)
        except KubewrightError as error:
            detail = f"{spell_path(path)}: {error.message}"
            raise Refused([Diagnostic("Invalid duration", detail, path)]) from None


class _ByName(Source):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def validate(self, call: Call, config: Values) -> None:
        name = config.get("name")
        if isinstance(name, str) and (fault := name_fault(name, MAX_CLUSTER_NAME)):
            raise Refused([Diagnostic("Invalid cluster name", ". ".join(fault), ("name",))])
        check_duration(config.get("lifetime"), ("lifetime",))


class ClusterSource(_ByName):
    schema = Schema(_NAME | FACTS, "A cluster that another root module or the command line made.")

    def read(self, call: Call, config: Values) -> Values:
        from kubewright.lifecycle.stored.applied import applied_record

        context = self._settings.context(call)
        return found_facts(context, applied_record(context, config["name"]))


class Credentials(_ByName):
    schema = Schema(
        {
            **_NAME,
            "lifetime": Attribute(
                Primitive.STRING,
                "How long it is valid. Default: 1h, or what a managed cloud decides.",
            ),
            **_ADDRESS,
            "client_certificate": _result("An administrator's certificate, as PEM."),
            "client_key": _result("Its key, as PEM.", sensitive=True),
            "token": _result("What EKS and GKE give in place of those two.", sensitive=True),
            "kubeconfig": _result("A kubeconfig that holds them, as YAML.", sensitive=True),
        },
        "A short-lived certificate, for providers that cannot run a command to get one.",
    )

    def read(self, call: Call, config: Values) -> Values:
        from kubewright.lifecycle.stored.applied import applied_record, not_built
        from kubewright.lifecycle.stored.keyring import issue_admin_certificate
        from kubewright.lifecycle.use_cases.access import short_login

        context, name = self._settings.context(call), config["name"]
        known = found_facts(context, applied_record(context, name))
        if "host" not in known:
            raise not_built(context.state.cluster(name))
        lifetime = config.get("lifetime")
        pair = (
            issue_admin_certificate(context, name, parse_duration(lifetime))
            if lifetime
            else short_login(context, name)
        )
        entry = Entry(name, known["host"], known["cluster_ca_certificate"], embedded_user(pair))
        secrets = {"client_certificate": pair.certificate, "client_key": pair.key}
        secrets["token"] = getattr(pair, "token", "")
        secrets = {key: value for key, value in secrets.items() if value}
        return known | config | secrets | {"kubeconfig": to_yaml(entry)}
