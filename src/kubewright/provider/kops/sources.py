"""The data sources of terraform-provider-kops."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from kubewright.api.store import Store
from kubewright.graph.plan import Action
from kubewright.lifecycle.options import RollOptions
from kubewright.lifecycle.stored.keyring import issue_admin_certificate
from kubewright.lifecycle.use_cases.rolling_update import plan_rolling_update
from kubewright.lifecycle.use_cases.specs import pick_groups
from kubewright.pki.kubeconfig import Entry, embedded_user, to_yaml
from kubewright.provider.attributes import REFUSED
from kubewright.provider.connection import found_facts
from kubewright.provider.kops.arguments import refusal
from kubewright.provider.kops.documents import CLUSTER_NAME
from kubewright.provider.kops.shared import Run
from kubewright.provider.protocol.handlers import Call, Source
from kubewright.provider.protocol.schema import Attribute, ListOf, Object, Primitive, Schema, Type
from kubewright.provider.protocol.values import Values

_ID = {"id": "-"}
_NANOSECONDS = 10**9
_ADMIN = 18 * 3600 * _NANOSECONDS


def _result(description: str, kind: Type = Primitive.STRING, *, secret: bool = False) -> Attribute:
    return Attribute(kind, description, "computed", secret)


def _schema(attributes: Mapping[str, Attribute], description: str) -> Schema:
    return Schema({**attributes, "id": _result("Always a dash.")}, description)


def _as_results(arguments: Mapping[str, Attribute], *given: str) -> dict[str, Attribute]:
    def result(attribute: Attribute) -> Attribute:
        kind = attribute.type
        if isinstance(kind, ListOf) and isinstance(kind.element, Object):
            kind = ListOf(Object(_as_results(kind.element.attributes)))
        return replace(attribute, type=kind, use="computed", block=False)

    return {
        name: each if name in given else result(each)
        for name, each in arguments.items()
        if each is not REFUSED
    }


class _KopsSource(Source):
    def __init__(self, run: Run) -> None:
        self._translation, self._settings = run.translation, run.settings


class ClusterSource(_KopsSource):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        results = _as_results(self._translation.cluster_arguments(), "name")
        self.schema = _schema(results, "A stored cluster's spec.")

    def read(self, call: Call, config: Values) -> Values:
        state = self._settings.context(call).state
        record = state.cluster(config["name"]).read()
        filled = self._translation.derived(state.url, record.name) | {
            "kubernetes_version": record.status.kubernetes
        }
        return filled | self._translation.cluster_values(record.documents) | _ID


class GroupSource(_KopsSource):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        results = _as_results(self._translation.group_arguments(), "cluster_name", "name")
        self.schema = _schema(results, "A stored group's spec.")

    def read(self, call: Call, config: Values) -> Values:
        record = self._settings.context(call).state.cluster(config["cluster_name"]).read()
        (group,) = pick_groups(record.documents, [config["name"]])
        return config | self._translation.group_values(group) | _ID


class Status(_KopsSource):
    schema = _schema(
        {
            **CLUSTER_NAME,
            "exists": _result("Whether it has been built.", Primitive.BOOL),
            "is_valid": _result("Whether it is healthy.", Primitive.BOOL),
            "needs_update": _result("Whether machines are out of date.", Primitive.BOOL),
            "instance_groups": _result("The groups that have such.", ListOf(Primitive.STRING)),
        },
        "How a cluster is doing.",
    )

    def read(self, call: Call, config: Values) -> Values:
        context, name = self._settings.context(call), config["cluster_name"]
        record = context.state.cluster(name).find()
        exists = bool(record and record.applied)
        changes = plan_rolling_update(context, name, RollOptions()).changes if exists else ()
        groups = [each.name for each in changes if each.action is Action.REPLACE]
        return (
            config
            | _ID
            | {
                "exists": exists,
                "is_valid": exists and not Store(context).cluster(name).validate().failures,
                "needs_update": bool(groups),
                "instance_groups": groups,
            }
        )


class KubeConfig(_KopsSource):
    schema = _schema(
        {
            **CLUSTER_NAME,
            "admin": Attribute(
                Primitive.NUMBER,
                "How long the certificate is valid, in nanoseconds. Default: 18 hours.",
                "optional or computed",
            ),
            "internal": Attribute(Primitive.BOOL, "It must be false.", "optional or computed"),
            "server": _result("The API server's URL."),
            "context": _result("The cluster's name."),
            "namespace": _result("Always empty."),
            "kube_user": _result("Always empty: Kubernetes takes no passwords."),
            "kube_password": _result("Always empty.", secret=True),
            "ca_cert": _result("The CA that signs the API's certificate.", secret=True),
            "ca_certs": _result("The same.", secret=True),
            "client_cert": _result("An administrator's certificate.", secret=True),
            "client_key": _result("Its key, which Terraform's state then holds.", secret=True),
            "yaml_body": _result("A kubeconfig with all of these.", secret=True),
        },
        "An administrator's credentials, made anew by each read.",
    )

    def validate(self, call: Call, config: Values) -> None:
        if config.get("internal") is True:
            raise refusal(("internal",), "cannot be true: the API has one name", "Remove it.")
        if isinstance(admin := config.get("admin"), int) and admin and admin < 60 * _NANOSECONDS:
            fix = f"It counts nanoseconds: an hour is {3600 * _NANOSECONDS}."
            raise refusal(("admin",), "is less than a minute", fix)

    def read(self, call: Call, config: Values) -> Values:
        context, name = self._settings.context(call), config["cluster_name"]
        known = found_facts(context, context.state.cluster(name).read())
        found: Values = {"admin": _ADMIN, "internal": False, "context": name} | config | _ID
        found |= dict.fromkeys(("namespace", "kube_user", "kube_password"), "")
        if "host" not in known:
            detail = "So there are no credentials. Add depends_on, with the cluster's updater."
            call.warn(f"Cluster {name} has not been built yet", detail)
            return found
        # No certificate outlives its CA, and a longer time would overflow.
        seconds = min((found["admin"] or _ADMIN) // _NANOSECONDS, _NANOSECONDS)
        pair = issue_admin_certificate(context, name, timedelta(seconds=int(seconds)))
        server, ca = known["host"], known["cluster_ca_certificate"]
        return found | {
            "server": server,
            "ca_cert": ca,
            "ca_certs": ca,
            "client_cert": pair.certificate,
            "client_key": pair.key,
            "yaml_body": to_yaml(Entry(name, server, ca, embedded_user(pair))),
        }
