"""What people bring from kOps: its spellings, its flags and its stores."""

import json
from datetime import timedelta

import pytest

from kubewright.cli.parsing import kops
from kubewright.cli.parsing.options import duration
from tests.spec.samples import manifest

DRY = "create cluster new --cloud local --dry-run"
SPELLINGS = {
    "get cluster": "get clusters",
    "get ig --name=demo": "get instancegroups --name demo",
    "--name demo get instancegroup": "get instancegroups --name demo",
    "get --name demo": "get all demo",
    "get demo": "get all demo",
    "get demo -o yaml": "get all demo -o yaml",
    "get -o json demo": "get all demo -o json",
    "get -o yaml clusters": "get clusters -o yaml",
    "get clusters -oyaml": "get clusters --output=yaml",
    "update clusters --name demo --yes=false --create-kube-config=false": "update cluster demo",
    "update cluster --admin demo": "update cluster demo",
    f"{DRY} --master-count=3": f"{DRY} --control-plane-count 3",
    f"{DRY}=true --override cluster.spec.kubelet.maxPods=9": f"{DRY} --set spec.kubelet.maxPods=9",
    "help get ig": "get instancegroups -h",
    "--version": "version",
}


@pytest.mark.parametrize(("theirs", "ours"), SPELLINGS.items(), ids=SPELLINGS)
def test_spellings(kw, demo, theirs, ours):
    # A usage line repeats the spelling that was typed.
    assert kw.reads(theirs).replace(" ig ", " instancegroups ") == kw(ours)


@pytest.mark.parametrize(
    ("text", "seconds"), [("0", 0), ("30s", 30), ("1h30m", 5400), ("1.5h", 5400), ("250ms", 0.25)]
)
def test_durations_are_gos(text, seconds):
    assert duration(text) == timedelta(seconds=seconds)


def test_commands_to_come_are_refused_by_name(kw):
    for command in kops.COMMANDS_TO_COME:
        assert f"`{command}` is a kOps command" in kw.refuses(f"{command} x --flag")
    assert "`get keypairs` is a kOps command" in kw.refuses("get keypair")


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        (f"{DRY} --etcd-clusters=a", ["--etcd-clusters"]),
        ("update cluster demo --prune --internal", ["--internal", "--prune"]),
        ("update cluster demo --phase network", ["--phase"]),
        ("export kubecfg --internal", ["--internal"]),
        ("delete -f c.yaml", ["-f"]),
        ("--config a get clusters", ["--config"]),
    ],
)
def test_flags_to_come_are_refused_by_name(kw, line, flags):
    error = kw.refuses(line)
    assert [flag for flag in flags if f"{flag} is a kOps flag that is not" in error] == flags


def test_get_tells_a_misspelled_command_from_a_clusters_name(kw, demo):
    kw("create -f -", manifest(name="cluster1"))
    assert kw.rows("get cluster1")[0][0] == "cluster1"
    for line in ("get instnaces", "get instnaces --name demo"):
        assert "Did you mean `kubewright get instances`?" in kw.refuses(line)
    assert "Did you mean" not in kw.refuses("get shop")


def test_a_switch_takes_only_true_or_false(kw, demo):
    assert "must be true or false, not 'no'" in kw.refuses("delete cluster demo --yes=no")


def test_the_line_then_our_variable_then_kops_name_the_cluster(kw, monkeypatch):
    for name in ("line", "ours", "kops"):
        kw("create -f -", manifest(name=name))
    monkeypatch.setenv("KOPS_CLUSTER_NAME", "kops")
    assert kw.rows("get all")[0][0] == "kops"
    monkeypatch.setenv("KUBEWRIGHT_CLUSTER_NAME", "ours")
    assert kw.rows("get all")[0][0] == "ours"
    assert kw.rows("get all line")[0][0] == "line"
    assert len(kw.rows("get clusters")) == 3


CONFIG = """\
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: demo, creationTimestamp: "2024-01-01T00:00:00Z"}
spec:
  cloudProvider: aws
  kubernetesVersion: 1.28.4
  networking: {cilium: {}}
  subnets: [{name: a, zone: eu-west-1a}]
"""
NODES = """\
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: nodes}
spec: {role: Node, machineType: t3.large, minSize: 2, maxSize: 4, subnets: [a]}
"""


@pytest.fixture
def kops_store(tmp_path, monkeypatch):
    cluster = tmp_path / "kops/demo"
    (cluster / "instancegroup").mkdir(parents=True)
    (cluster / "config").write_text(CONFIG)
    (cluster / "instancegroup/nodes").write_text(NODES)
    monkeypatch.setenv("KOPS_STATE_STORE", f"file://{cluster.parent}")
    return cluster


def test_get_reads_a_cluster_that_kops_stored(kw, kops_store):
    assert kw.rows("get clusters") == [["demo", "aws", "1.28.4", "eu-west-1a"]]
    assert kw.rows("get ig --name demo") == [["nodes", "Node", "2", "4", "a"]]
    cluster, nodes = json.loads(kw.reads("get all demo -o json"))
    assert cluster["spec"]["networking"] == {"cilium": {}}
    assert nodes["spec"]["machineType"] == "t3.large"
    assert kw.reads("get demo -o yaml") == kw("get all demo -o yaml")
    assert kw.reads("export kubeconfig --all") == ""


@pytest.mark.parametrize(
    "line",
    [
        "create cluster --cloud local",
        "create ig more",
        "create -f -",
        "replace --force -f -",
        "apply -f -",
        "edit cluster --set spec.kubelet.maxPods=9",
        "edit ig nodes",
        "update cluster",
        "delete cluster --yes",
        "delete cluster --unregister --yes",
        "delete ig nodes --yes",
        "export kubeconfig",
        "credential",
    ],
)
def test_a_cluster_that_kops_stored_is_never_written(kw, kops_store, line):
    assert "made by kOps, so it is read-only" in kw.refuses(f"{line} --name demo", manifest())


@pytest.mark.parametrize("config", ["", NODES, "a: ["])
def test_a_damaged_kops_cluster_is_named(kw, kops_store, config):
    (kops_store / "config").write_text(config)
    assert f"{kops_store}/config" in kw.refuses("get all demo")


def test_a_damaged_kops_group_is_named(kw, kops_store):
    (kops_store / "instancegroup/nodes").write_text("a: [")
    assert f"{kops_store}/instancegroup" in kw.refuses("get all demo")
