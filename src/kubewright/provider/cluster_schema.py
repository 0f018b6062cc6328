"""The attributes of the resource `kubewright_cluster`."""

from __future__ import annotations

from dataclasses import replace

from kubewright.provider.attributes import REFUSED, attributes_of
from kubewright.provider.connection import FACTS
from kubewright.provider.protocol.schema import (
    Attribute,
    ListOf,
    MapOf,
    Object,
    Primitive,
    Schema,
    SetOf,
    object_in,
)
from kubewright.provider.redaction import REDACTED, holds_secret, redacted_attribute
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.ssh import SSHCredentialSpec

TIMEOUTS = {"create": "30m", "update": "2h", "delete": "30m"}

ALLOW_DATA_LOSS = Attribute(
    SetOf(Primitive.STRING),
    "The objects whose data an apply may destroy, by the names that the plan prints.",
)


def _checked_by_us(attribute: Attribute) -> Attribute:
    """Make an attribute with objects dynamic, or Terraform would drop misspelt names in it."""
    if not object_in(attribute.type):
        return attribute
    return replace(attribute, dynamic=True, sensitive=holds_secret(attribute))


_FIELDS = {
    # None is required, because a manifest may stand in for all of them.
    **{
        name: replace(attribute, use="optional")
        for name, attribute in attributes_of(ClusterSpec).items()
        if attribute is not REFUSED
    },
    "instance_groups": Attribute(
        MapOf(Object(attributes_of(InstanceGroupSpec))), "The groups of machines, by name."
    ),
    "ssh_credentials": Attribute(
        MapOf(Object(attributes_of(SSHCredentialSpec))),
        "The keys that may log in to the machines, by name.",
    ),
}
SPEC = {name: _checked_by_us(attribute) for name, attribute in _FIELDS.items()}

SCHEMA = Schema(
    {
        "name": Attribute(
            Primitive.STRING,
            "The cluster's name. With manifest_path, it is the manifest's.",
            "optional or computed",
        ),
        "manifest_path": Attribute(
            Primitive.STRING,
            "A manifest, or a directory of them, instead of the attributes of the spec.",
        ),
        "environment": Attribute(
            Primitive.STRING, "One of the manifest's environments, usually terraform.workspace."
        ),
        **SPEC,
        "allow_data_loss": ALLOW_DATA_LOSS,
        "timeouts": Attribute(
            Object(
                {
                    verb: Attribute(Primitive.STRING, f"The longest to {verb}. Default: {default}.")
                    for verb, default in TIMEOUTS.items()
                }
            ),
            "How long each operation may take, like 45m or 1h30m.",
            block=True,
        ),
        **FACTS,
        REDACTED: redacted_attribute(SPEC),
        "manifest_digest": Attribute(
            Primitive.STRING, "The SHA-256 of what manifest_path renders.", "computed"
        ),
        "services_digest": Attribute(
            Primitive.STRING,
            "The SHA-256 of what the services render, if there are any.",
            "computed",
        ),
        "pending_changes": Attribute(
            ListOf(Primitive.STRING),
            "Where the real cluster differs from its stored spec. An apply leaves it empty.",
            "computed",
        ),
    },
    "A whole Kubernetes cluster, with its groups of machines.",
    version=2,
)
