"""Convert `kops_cluster` and `kops_instance_group` to manifest documents, and back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from kubewright.errors import InvalidInput, Problem
from kubewright.provider import attributes
from kubewright.provider.documents import Stored, diagnostic
from kubewright.provider.kops.arguments import (
    OriginalLayout,
    block,
    only,
    refusal,
)
from kubewright.provider.kops.fork_layout import ForkLayout
from kubewright.provider.kops.names import FORK
from kubewright.provider.protocol.handlers import Diagnostic, Path, Refused, spell_path
from kubewright.provider.protocol.schema import Attribute, ListOf, MapOf, Primitive
from kubewright.provider.protocol.unknown import Unknown, is_known
from kubewright.provider.protocol.values import Values
from kubewright.spec.document import API_VERSION, CLUSTER_LABEL, Document
from kubewright.spec.kops_forms import ADDON_SERVICE, with_addons
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.services import Service

ADD_ONS = "cluster-addons"
_KEY = "admin"
_METADATA = {
    "labels": Attribute(MapOf(Primitive.STRING), "Labels, kept with the spec."),
    "annotations": Attribute(MapOf(Primitive.STRING), "Annotations, kept with the spec."),
}
_SECRETS = {
    "cluster_ca_cert": "Remove it: the cluster makes its own CAs.",
    "cluster_ca_key": "Remove it: the cluster makes its own CAs.",
}


def required(description: str) -> Attribute:
    return Attribute(Primitive.STRING, description, "required")


CLUSTER_NAME = {"cluster_name": required("The cluster's name.")}


@dataclass(frozen=True)
class Translation:
    """The conversion for the syntax of one release of that provider."""

    release: str

    @property
    def _layout(self) -> ForkLayout | OriginalLayout:
        return ForkLayout() if self.release == FORK else OriginalLayout(self.release)

    def derived(self, store: str | Unknown, name: str | Unknown) -> Values:
        """Return the values that kOps fills in, and that configurations refer to."""
        if self.release == FORK:
            # There they are inside blocks, which only a configuration can add.
            return {}
        return {
            "config_base": f"{store}/{name}" if is_known([store, name]) else Unknown(),
            "master_public_name": f"api.{name}" if is_known(name) else Unknown(),
        }

    def cluster_arguments(self) -> dict[str, Attribute]:
        found = self._layout.schema_of(ClusterSpec)
        for name in self.derived("", ""):
            found[name] = replace(found[name], use="optional or computed")
        refused = replace(attributes.REFUSED, sensitive=True)
        return {
            "name": required("The cluster's name."),
            **found,
            **_METADATA,
            "admin_ssh_key": Attribute(Primitive.STRING, "A public key.", sensitive=True),
            "cluster_addons": Attribute(
                ListOf(Primitive.STRING), "Objects for the cluster, as YAML.", sensitive=True
            ),
            "secrets": block(
                "Secrets that the machines get.",
                docker_config=Attribute(
                    Primitive.STRING, "As `create secret dockerconfig` takes it.", sensitive=True
                ),
                **dict.fromkeys(_SECRETS, refused),
            ),
        }

    def group_arguments(self) -> dict[str, Attribute]:
        names = CLUSTER_NAME | {"name": required("The group's name.")}
        return names | self._layout.schema_of(InstanceGroupSpec) | _METADATA

    def cluster_documents(self, values: Values, stored: Stored = ()) -> list[Document]:
        """Return the cluster's documents.

        No argument stands for the services that `stored` has, so they stay.
        """
        for name, value in only(values, "secrets").items():
            if name in _SECRETS and value != "":
                raise refusal(("secrets", 0, name), "is not supported", _SECRETS[name])
        spec = self._layout.to_data(ClusterSpec, values)
        if spec.get("kubernetesVersion") == "stable":
            del spec["kubernetesVersion"]
        services = {
            name: service
            for name, service in (stored[0]["spec"].get("services", {}) if stored else {}).items()
            if name != ADD_ONS and not ADDON_SERVICE.fullmatch(name)
        }
        if given := values.get("cluster_addons"):
            services[ADD_ONS] = attributes.to_data(Service, {"manifests": given})
        documents = [_document("Cluster", values, spec | {"services": services or None})]
        if key := values.get("admin_ssh_key"):
            credential = {"publicKey": attributes.to_data(str, key)}
            documents.append(_document("SSHCredential", {"name": _KEY}, credential))
        return documents

    def group_document(self, values: Values) -> Document:
        return _document("InstanceGroup", values, self._layout.to_data(InstanceGroupSpec, values))

    def cluster_values(self, stored: Stored) -> Values:
        spec = with_addons(stored[0]["spec"])
        values = _metadata(stored[0]) | self._layout.to_values(ClusterSpec, spec)
        if service := spec.get("services", {}).get(ADD_ONS):
            values["cluster_addons"] = attributes.from_data(Service, service).get("manifests")
        if keys := [each["spec"]["publicKey"] for each in stored if "publicKey" in each["spec"]]:
            values["admin_ssh_key"] = keys[0]
        return values

    def group_values(self, stored: dict[str, Any]) -> Values:
        return _metadata(stored) | self._layout.to_values(InstanceGroupSpec, stored["spec"])

    def diagnostics(
        self, problems: Iterable[Problem], own_kinds: tuple[str, ...] = (), *, warning: bool = False
    ) -> list[Diagnostic]:
        """Turn problems into diagnostics.

        Terraform can point only into this resource, so others are named.
        """
        found = []
        for problem in problems:
            noun = "instance group" if problem.kind == "InstanceGroup" else "cluster"
            subject, path = f"{noun} {problem.name}".strip(), self._path(problem)
            said = " ".join(
                filter(None, ("The", f"{subject}'s" if path else subject, spell_path(path)))
            )
            title = f"{said} {problem.message}" if warning else f"Invalid {subject}"
            one = diagnostic(problem, path, title)
            found.append(one if problem.kind in own_kinds else replace(one, path=()))
        return found

    @contextmanager
    def explained(self, *own_kinds: str) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            raise Refused(self.diagnostics(error.problems, own_kinds)) from None

    def _path(self, problem: Problem) -> Path:
        if problem.kind == "SSHCredential":
            return ("admin_ssh_key",)
        if problem.path[:1] == ("metadata",):
            return problem.path[1:2]
        if problem.path[:3] == ("spec", "services", ADD_ONS):
            return ("cluster_addons",)
        model = InstanceGroupSpec if problem.kind == "InstanceGroup" else ClusterSpec
        return self._layout.argument_path(model, problem.path[1:])


def _document(kind: str, values: Values, spec: object) -> Document:
    metadata = {
        key: attributes.to_data(str if key == "name" else dict[str, str], values[key])
        for key in ("name", *_METADATA)
        if key in values
    }
    return Document({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec})


def _metadata(document: Any) -> Values:
    metadata = document["metadata"]
    labels = {k: v for k, v in metadata.get("labels", {}).items() if k != CLUSTER_LABEL}
    return {key: value for key, value in (metadata | {"labels": labels}).items() if value}
