import json
import subprocess
import sys

import pytest
from pydantic import ValidationError

from kubewright.spec.document import Document
from kubewright.spec.loader import dump_yaml, parse
from kubewright.spec.manifest import build
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.roles import Role
from tests.spec.samples import PUBLIC_KEY, RICH, built, document, group, manifest


def test_unset_fields_have_defaults_and_are_not_dumped():
    result = built(manifest("podCIDR: null\nkubelet:"))
    assert result.cluster.pod_cidr == "100.96.0.0/11"
    assert result.cluster.kube_proxy.enabled is True
    assert result.cluster.local.ports == []
    assert result.documents()[0]["spec"] == {"cloudProvider": "local"}


def test_false_zero_and_empty_are_set():
    spec = built(RICH).documents()[0]["spec"]
    assert spec["deletionProtection"] is False
    assert spec["masterKubelet"] == {}
    assert spec["kubelet"] == {
        "maxPods": 0,
        "resolvConf": "",
        "anonymousAuth": False,
        "tlsCipherSuites": [],
    }


def test_documents_build_an_equal_manifest_through_json_and_yaml():
    first = built(RICH)
    stored = json.loads(json.dumps(first.documents()))
    again = build([Document(data) for data in reversed(stored)])
    assert again == first == built(dump_yaml(stored))
    assert again.documents() == stored
    assert first != built(RICH.replace("maxPods: 0, ", ""))


def test_models_validated_directly_agree_with_build():
    [cluster, *_] = parse(RICH.encode(), "c.yaml")
    spec = ClusterSpec.model_validate(cluster.data["spec"] | {"podCIDR": None})
    assert spec == built(RICH).cluster
    assert spec.model_dump(mode="json", exclude_unset=True) == spec.dump()
    with pytest.raises(ValidationError, match="frozen"):
        spec.pod_cidr = "10.1.0.0/16"


def test_kops_output_is_normalised():
    metadata = """name: nodes
  creationTimestamp: 2024-01-01T00:00:00Z
  generation: 4
  annotations: {note: hi}
  labels: {team: web}"""
    text = manifest().replace("name: nodes", metadata).replace("kubewright/v1", "kops/v1alpha2")
    assert built(text).documents()[2] == {
        "apiVersion": "kubewright/v1",
        "kind": "InstanceGroup",
        "metadata": {
            "name": "nodes",
            "labels": {"kops.k8s.io/cluster": "demo", "team": "web"},
            "annotations": {"note": "hi"},
        },
        "spec": {"role": "Node"},
    }


@pytest.mark.parametrize("role", ["Master", "master", "control-plane", "CONTROLPLANE"])
def test_spellings_of_the_control_plane(role):
    result = built(manifest().replace("ControlPlane", role))
    assert result.groups["control"].role is Role.CONTROL_PLANE


@pytest.mark.parametrize(
    ("sizes", "bounds"),
    [
        ("", (1, 1)),
        ("minSize: 3", (3, 3)),
        ("maxSize: 0", (0, 0)),
        ("minSize: 0\nmaxSize: '4'", (0, 4)),
    ],
)
def test_sizes(sizes, bounds):
    nodes = built(manifest(nodes=sizes)).groups["nodes"]
    assert (nodes.minimum, nodes.maximum) == bounds


def test_groups_are_sorted():
    assert list(built(manifest(more=[group("a", "role: Node")])).groups) == [
        "a",
        "control",
        "nodes",
    ]


def test_file_assets_give_bytes_and_keep_them_out_of_reprs():
    text = 'fileAssets: [{path: /a, isBase64: yes, content: "AAEC\\n/w==\\n", mode: 0644}]'
    result = built(manifest(text))
    [asset] = result.cluster.file_assets
    assert (asset.data, asset.mode) == (b"\0\1\2\xff", "0644")
    assert "AAEC" not in repr(result)


def test_a_credential_needs_no_name_and_is_warned_about_on_local():
    result = built(manifest(more=[document("SSHCredential", "", f"publicKey: {PUBLIC_KEY}")]))
    assert result.ssh_keys["admin"].public_key == PUBLIC_KEY
    assert "no SSH server" in result.warnings[0].message


def test_a_later_problem_gets_the_nearest_position():
    result = built(manifest("local:\n  apiPort: 6443"))
    taken = result.problem("is taken", "Free it.", path=("spec", "local", "apiPort"))
    assert str(taken) == "c.yaml:8: Cluster demo: spec.local.apiPort: is taken\n  Free it."
    unset = result.problem("is low", "Raise it.", path=("spec", "minSize"), group="nodes")
    assert (unset.name, unset.line) == ("nodes", 21)


def test_a_running_version_stays_valid_after_it_is_no_longer_offered():
    documents = parse(manifest("kubernetesVersion: 1.30").encode(), "c.yaml")
    assert build(documents, pinned_version="1.30.9").cluster.kubernetes_version == "1.30"


@pytest.mark.parametrize(
    ("modules", "library"),
    [
        ("names versions document loader", "pydantic"),
        ("manifest loader validation.edits", "ruamel.yaml"),
    ],
)
def test_slow_imports_are_avoided(modules, library):
    imports = "; ".join(f"import kubewright.spec.{module}" for module in modules.split())
    code = f"{imports}; import sys; print({library!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
