"""`convert`, on a manifest from the days of Docker and gossip."""

import json
from pathlib import Path

import pytest
import yaml

from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.section import CONVERT, bare, fields_by_key, innermost, is_section
from tests.cli.conftest import kw  # noqa: F401

OLD = """\
# The shop's cluster.
apiVersion: kops/v1alpha2
kind: Cluster
metadata:
  name: shop.k8s.local
spec:
  api:
    loadBalancer: {class: Classic, type: Public}
  authorization:
    alwaysAllow: {}
  cloudProvider: aws
  containerRuntime: docker
  docker:
    # Ask before you change this.
    registryMirrors: [https://mirror.example.com]
    logDriver: json-file
  etcdClusters:
  - name: main
    version: 3.2.24
    etcdMembers:
    - {instanceGroup: master, name: a}
  kubeAPIServer:
    admissionControl: [NodeRestriction, PodSecurityPolicy, Initializers]
    featureGates:
      TTLAfterFinished: "true"  # for Jobs
    insecurePort: 8080
  kubelet:
    maxPod: 50
  kubernetesVersion: 1.15.9  # do not upgrade on Fridays
  networking:
    weave:
      mtu: 8912
  subnets:
  - {name: a, zone: eu-west-1a, type: Public}
---
apiVersion: kops/v1alpha2
kind: InstanceGroup
metadata: {name: master}
spec:
  role: Master
  image: kope.io/k8s-1.15-debian-stretch-amd64-hvm-ebs-2020-01-17
---
apiVersion: kops/v1alpha2
kind: InstanceGroup
metadata: {name: nodes}
spec:
  role: Node
  kubelet:
    taints: ["dedicated=shop:NoSchedule"]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: motd, namespace: default}
# Shown at login.
data: {text: hello}
"""


def converted(kw, content=OLD):  # noqa: F811
    Path("old.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    result = kw.run("convert -f old.yaml")
    assert result.code == 0, result.err
    return result


def test_the_result_is_accepted_and_needs_no_second_pass(kw):  # noqa: F811
    new = converted(kw).out
    cluster, master, nodes = (each["spec"] for each in json.loads(kw("render -f - -o json", new)))
    assert cluster["topology"] == {"dns": {"type": "None"}}
    assert cluster["networking"] == {"cilium": {}}
    assert cluster["kubernetesVersion"].startswith("1.32.")
    assert cluster["api"]["loadBalancer"] == {"class": "Network", "type": "Public"}
    assert cluster["containerd"] == {
        "registryMirrors": {"docker.io": ["https://mirror.example.com"]}
    }
    assert cluster["kubeAPIServer"]["enableAdmissionPlugins"] == ["NodeRestriction"]
    (motd,) = cluster["services"]["additional-objects"]["manifests"]
    assert yaml.safe_load(motd)["data"] == {"text": "hello"}
    assert "image" not in master
    assert nodes["taints"] == ["dedicated=shop:NoSchedule"]
    again = converted(kw, new)
    assert (again.out, again.err) == (new, "Nothing had to change.\n")


def test_comments_stay_and_each_change_is_explained(kw):  # noqa: F811
    result = converted(kw)
    for comment in (line[line.index("#") :] for line in OLD.splitlines() if "#" in line):
        assert result.out.count(comment) == 1
    assert result.err.count("\n  Reason: ") == result.err.count("\n  Consequence: ") == 17
    assert (
        "Cluster shop.k8s.local: spec.kubelet.maxPod: removed\n  Reason: is not a known field\n"
        "  Consequence: None: kOps ignored it too. Did you mean maxPods?\n"
    ) in result.err


@pytest.mark.parametrize(
    "saved",
    [
        OLD.replace("\n", "\r\n").encode(),
        OLD.replace("\n", "\r").encode(),
        OLD.encode("utf-8-sig"),
        OLD.encode("utf-16"),
    ],
)
def test_a_file_from_windows_gives_the_same(kw, saved):  # noqa: F811
    assert converted(kw, saved) == converted(kw)


def test_a_refused_field_whose_anchor_is_in_use_is_left_to_its_author(kw):  # noqa: F811
    text = OLD.replace("insecurePort: 8080", "insecurePort: &n 80").replace(
        "maxPod: 50", "maxPods: *n"
    )
    result = kw.run("convert -f -", text)
    assert (result.code, "maxPods: *n" in result.out) == (1, True)
    assert "spec.kubeAPIServer.insecurePort: cannot be set" in result.err


def test_json_and_several_files_give_the_same_cluster(kw):  # noqa: F811
    expected = kw("render -f -", converted(kw).out).partition("  services:")[0]
    Path("parts").mkdir()
    for number, document in enumerate(list(yaml.safe_load_all(OLD))[:3]):
        Path(f"parts/{number}.json").write_text(json.dumps(document))
    assert kw("render -f -", kw("convert -f parts")).startswith(expected)


def test_what_needs_a_decision_is_left_and_named_by_its_new_line(kw):  # noqa: F811
    result = kw.run("convert -f -", OLD.replace("role: Node", "role: Node\n  minSize: many"))
    line = result.out.splitlines().index("  minSize: many") + 1
    assert result.code == 1
    assert f"<converted>:{line}: InstanceGroup nodes: spec.minSize" in result.err


def test_a_file_that_is_not_yaml_is_refused_with_its_own_name(kw):  # noqa: F811
    Path("old.yaml").write_text("kind: [Cluster\n")
    assert "old.yaml:2: is not valid YAML" in kw.refuses("convert -f old.yaml")


def refused_fields(model, path=()):
    yield from (((*path, key), refusal) for key, refusal in model.refused.items())
    for key, (_, info) in fields_by_key(model).items():
        if is_section(inner := innermost(bare(info.annotation))):
            yield from refused_fields(inner, (*path, key))


def test_every_refusal_says_why_and_what_instead_and_names_the_command():
    refusals = [each for kind in (ClusterSpec, InstanceGroupSpec) for each in refused_fields(kind)]
    assert len(refusals) > 300
    for path, refusal in refusals:
        assert refusal.reason.partition(": ")[2], path
        assert refusal.fix.endswith(CONVERT), path
        assert refusal.instead != "Remove it.", path


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"kubeScheduler": {"qps": 7}}, {"kubeScheduler": {"kubeAPIQPS": 7}}),
        ({"kubelet": {"eventRecordQPS": 7}}, {"kubelet": {"eventQPS": 7}}),
        ({"kubeDNS": {"domain": "a.b"}}, {"clusterDNSDomain": "a.b"}),
        ({"kubeProxy": {"clusterCIDR": "10.8.0.0/14"}}, {"podCIDR": "10.8.0.0/14"}),
        ({"externalDns": {"disable": True}}, {"externalDns": {"provider": "none"}}),
        ({"networking": {"canal": {}}}, {"networking": {"calico": {}}}),
        (
            {"networking": {"flannel": {"backend": "udp"}}},
            {"networking": {"flannel": {"backend": "vxlan"}}},
        ),
        (
            {"networking": {"kuberouter": {}}, "kubeProxy": {"enabled": False}},
            {"networking": {"cilium": {}}, "kubeProxy": {}},
        ),
        ({"kubeDNS": {"provider": "KubeDNS"}}, {"kubeDNS": {"provider": "CoreDNS"}}),
        ({"containerd": {"version": "1.4.4"}}, {"containerd": {}}),
    ],
)
def test_a_setting_is_carried_over(kw, old, new):  # noqa: F811
    spec = {"cloudProvider": "aws", "subnets": [{"name": "a", "zone": "eu-west-1a"}]} | old
    cluster = {"apiVersion": "kops.k8s.io/v1alpha2", "kind": "Cluster", "metadata": {"name": "a"}}
    found = yaml.safe_load(converted(kw, yaml.safe_dump(cluster | {"spec": spec})).out)["spec"]
    assert {key: found.get(key) for key in new} == new
