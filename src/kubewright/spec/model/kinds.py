"""The kinds of document: the envelope around each spec."""

from typing import Annotated, Literal

from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.section import Section, nested, option, refuse, required
from kubewright.spec.model.ssh import SSHCredentialSpec
from kubewright.spec.model.values import Text, matching


class Metadata(Section):
    name: Text = required("The name, in lower-case letters, digits, dashes and dots.")
    labels: dict[Text, Text] = option(
        "Labels on the document; kops.k8s.io/cluster names the cluster that it belongs to.", {}
    )
    annotations: dict[Text, Text] = option("Notes on the document, which change nothing.", {})

    set_aside = ("creationTimestamp", "generation")
    refused = refuse(
        """deletionGracePeriodSeconds deletionTimestamp finalizers generateName managedFields
        namespace ownerReferences resourceVersion selfLink uid""",
        "it has a meaning only for objects inside a cluster",
    )


class CredentialMetadata(Metadata):
    # kOps prints its credentials without a name, and calls the only one "admin".
    name: Text = option("The key's name.", "admin")


class Envelope(Section):
    api_version: Literal["kubewright/v1", "kops.k8s.io/v1alpha2", "kops/v1alpha2"] = required(
        "The format of the document; all three names mean the same."
    )
    kind: Text = required("What the document describes.")
    metadata: Metadata = required("The document's name and labels.")


class Cluster(Envelope):
    spec: ClusterSpec = required("The cluster.")


class InstanceGroup(Envelope):
    spec: InstanceGroupSpec = required("The group of machines.")


class SSHCredential(Envelope):
    metadata: CredentialMetadata = option(
        "The document's name and labels.", CredentialMetadata.empty()
    )
    spec: SSHCredentialSpec = required("The key.")


EnvironmentName = Annotated[
    Text,
    matching(
        r"[a-z0-9]([-a-z0-9]{0,30}[a-z0-9])?",
        "a name",
        "Use up to 32 lower-case letters, digits and dashes, with a letter or digit at each end.",
    ),
]


class EnvironmentMetadata(Metadata):
    name: EnvironmentName = required("The name, which becomes part of its cluster's.")


class EnvironmentSpec(Section):
    inherits: Text | None = option("The environment that this one starts from.")
    cluster_name: Text | None = option(
        "Its cluster's name, which is not inherited; if unset, the Cluster's with the "
        "environment's appended. A cluster that is named here gets no environment labels."
    )
    cluster: dict[Text, object] | None = option("Fields to merge over the Cluster's spec.")
    instance_groups: dict[Text, dict[Text, object] | None] = option(
        "For each group, fields to merge over its spec, or null to remove it.", {}
    )


class Environment(Envelope):
    metadata: EnvironmentMetadata = required("The document's name and labels.")
    spec: EnvironmentSpec = nested(EnvironmentSpec, "How it differs.")


# Those of one cluster. An Environment is merged into them first.
KINDS: dict[str, type[Envelope]] = {
    model.__name__: model for model in (Cluster, InstanceGroup, SSHCredential)
}
ALL_KINDS = KINDS | {"Environment": Environment}
