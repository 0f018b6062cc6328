"""The models against kOps' own list of fields and its manifests."""

import csv
from typing import get_origin

import pytest

from kubewright.registry import clouds_with
from kubewright.registry.features import Feature
from kubewright.spec.loader import load
from kubewright.spec.manifest import build, field_problems
from kubewright.spec.model.components.component import Flag, mark
from kubewright.spec.model.kinds import KINDS
from kubewright.spec.model.section import bare, element, fields_by_key, is_section
from tests.spec.samples import SHARED, needs_shared

pytestmark = needs_shared
OURS = ("Cluster.services", "Cluster.backups", "Cluster.deletionProtection", "Cluster.local")
OURS += tuple(
    f"Cluster.{name}"
    for name in (*clouds_with(Feature.MANAGED), "region", "privateEndpoint", "workloadIdentity")
)
OURS += ("Cluster.kubeDNS.autoscale", "Cluster.keyring", "Cluster.ssh", "InstanceGroup.hosts")
# kOps has the first as a document of its own, and the second only in one of its fixtures.
OURS += ("Cluster.kubeScheduler.config", "Cluster.serviceOIDCProvider")
_OF_MANAGED_CLOUDS = {
    "Cluster": """cloudName controlPlaneLogs maintenanceWindow networkPolicy privateNodes
        secretsEncryptionKey""",
    "InstanceGroup": """cloudName gpu iam.oauthScopes iam.roleARN iam.serviceAccount imageType
        imageVersion localSSDs overrides""",
}
OURS += tuple(f"{kind}.{key}" for kind, keys in _OF_MANAGED_CLOUDS.items() for key in keys.split())
OURS += tuple(f"InstanceGroup.{name}" for name in ("spot", "antiAffinity", "monthlyBilled"))
OURS += tuple(
    f"{section}.failCgroupV1"
    for section in ("Cluster.kubelet", "Cluster.masterKubelet", "InstanceGroup.kubelet")
)


@pytest.fixture(scope="module")
def kops():
    with (SHARED / "kops/fields.tsv").open() as file:
        return {row["field"]: row for row in csv.DictReader(file, delimiter="\t")}


def walk(model, prefix):
    """Each field's name, with its definition if it is accepted and None if it is refused."""
    assert not set(model.refused) & set(fields_by_key(model))
    yield from ((f"{prefix}.{key}", None) for key in model.refused)
    for key, (_, info) in fields_by_key(model).items():
        yield f"{prefix}.{key}", info
        shape = bare(info.annotation)
        shape = element(shape) if get_origin(shape) is list else shape
        if is_section(shape):
            yield from walk(shape, f"{prefix}.{key}")


FIELDS = {
    name: info
    for kind, model in KINDS.items()
    for name, info in walk(model.model_fields["spec"].annotation, kind)
}


def test_every_kops_field_is_accepted_or_refused_by_name(kops):
    inside_refused = tuple(f"{name}." for name, info in FIELDS.items() if info is None)
    assert [n for n in kops if n not in FIELDS and not n.startswith(inside_refused)] == []


def test_every_other_name_is_our_own(kops):
    ours = (*OURS, "SSHCredential.")
    assert [name for name in FIELDS if name not in kops and not name.startswith(ours)] == []


def test_flags_are_the_ones_that_kops_passes(kops):
    flags = {name: mark(info, Flag) for name, info in FIELDS.items() if info}
    theirs = {name: row["component_flag"].removeprefix("--") for name, row in kops.items()}
    assert [n for n, flag in flags.items() if flag and theirs[n] not in ("", flag.name)] == []


def test_no_kops_field_in_kops_manifests_is_called_a_typo(kops):
    reported = []
    for file in (SHARED / "kops/manifests").glob("*.yaml"):
        reported += field_problems(load([str(file)]))
    unknown = {
        ".".join([problem.kind, *(part for part in problem.path[1:] if isinstance(part, str))])
        for problem in reported
        if problem.message == "is not a known field"
    }
    assert reported
    assert unknown.isdisjoint(kops)


def test_the_local_example_builds():
    result = build(load([str(SHARED / "examples/local.yaml")]))
    assert result.groups["nodes"].node_labels == {"tier": "web"}
    assert result.warnings == ()
