import re

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from kubewright.spec.model.components import all_flags
from kubewright.spec.schema import field_reference, json_schema
from tests.spec.samples import RICH, built, manifest

SCHEMA = json_schema()
VALIDATOR = Draft202012Validator(SCHEMA)


def as_an_editor_reads(text):
    return list(YAML(typ="safe").load_all(text))


def test_the_schema_is_one():
    assert Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(SCHEMA)


@pytest.mark.parametrize(
    "text",
    [
        RICH,
        manifest().replace("ControlPlane", "master"),
        manifest().replace("name: demo", "name: demo\n  creationTimestamp: null\n  generation: 2"),
        manifest("podCIDR:\nkubelet:\nsubnets:\nsshAccess:", nodes="minSize: '2'"),
        manifest() + "---\n",
    ],
)
def test_the_schema_accepts_what_the_loader_does(text):
    documents = as_an_editor_reads(text)
    for form in (documents, {"kind": "List", "items": documents}, built(text).documents()):
        assert [error.message for error in VALIDATOR.iter_errors(form)] == []


@pytest.mark.parametrize(
    "text",
    [
        manifest("kubelet: {maxPod: 1}"),
        manifest("kubelet: {maxPods: many}"),
        manifest("containerd: {nri: {}}"),
        manifest("deletionProtection: maybe"),
        manifest("kubeProxy: {proxyMode: ipvs}"),
        manifest("local: {apiPort: 80}"),
        manifest("kubeAPIServer: {goawayChance: 0.5}"),
        manifest(cloud="gce"),
        manifest(nodes="podCIDR: 10.1.0.0/16"),
        manifest().replace("role: Node", "role: Etcd"),
        manifest().replace("kind: Cluster", "kind: Pod"),
    ],
)
def test_the_schema_rejects_faults(text):
    assert not VALIDATOR.is_valid(as_an_editor_reads(text))


def test_every_field_is_described_in_the_schema_and_the_reference():
    reference = field_reference()
    for model in SCHEMA["$defs"].values():
        for key, field in model.get("properties", {}).items():
            assert field["description"].endswith(".")
            assert f"| `{key}` |" in reference or key in ("spec", "creationTimestamp", "generation")


def test_the_reference_has_flags_defaults_and_working_links():
    reference = field_reference()
    assert all(f"`--{flag}`" in reference for _, flag in all_flags())
    assert '| `podCIDR` | string | `"100.96.0.0/11"` |' in reference
    anchors = {name.replace(".", "").lower() for name in re.findall("### (.*)", reference)}
    assert set(re.findall(r"\]\(#(.*?)\)", reference)) == anchors
