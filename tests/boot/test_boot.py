"""The example of docs/aws.md, in which each instance boots from its own user data."""

import base64
import json
import shlex
from urllib.parse import urlsplit

import pytest

from tests.boot.world import FOR_THIS_HOST, KUBERNETES, REGION, control_plane, etcdctl, world  # noqa: F401
from tests.clouds.aws.account import NAME, counts, holdings, stored
from tests.downloads import ROOT
from tests.e2e.users import eventually

pytestmark = [pytest.mark.binaries, pytest.mark.timeout(1500)]
LOGIN = base64.b64encode(b"reader:hunter2").decode()


def example():
    """Its commands, with what this machine needs added to the first."""
    block = (ROOT / "docs/aws.md").read_text().split("```sh")[1].split("```")[0]
    lines = map(shlex.split, block.replace("\\\n", "").splitlines())
    create, validate = (words[1:] for words in lines if words[:1] == ["kubewright"])
    create += ["--kubernetes-version", KUBERNETES[-1]]
    for section, fields in FOR_THIS_HOST.items():
        for field, value in fields.items():
            text = "=".join(*value.items()) if isinstance(value, dict) else value
            create += ["--set", f"spec.{section}.{field}={text}"]
    return create, validate


def add_secrets_and_a_volume(user):
    key = {"name": "supplied", "secret": base64.b64encode(bytes(range(32))).decode()}
    entry = {"resources": ["secrets", "configmaps"], "providers": [{"aescbc": {"keys": [key]}}]}
    for secret, content in {
        "encryptionconfig": {"kind": "EncryptionConfiguration", "resources": [entry]},
        "dockerconfig": {"auths": {"registry.example.com": {"auth": LOGIN}}},
    }.items():
        user.kubewright("create", "secret", secret, NAME, "-f-", stdin=json.dumps(content))
    documents = json.loads(user.kubewright("get", "all", NAME, "-ojson").stdout)
    documents[0]["spec"] |= {
        "encryptionConfig": True,
        "updatePolicy": "external",
        "ntp": {"managed": True},
    }
    documents[-1]["spec"] |= {
        "volumes": [{"device": "/dev/sdf", "size": 1}],
        "volumeMounts": [
            {
                "device": "/dev/sdf",
                "path": "/data",
                "filesystem": "ext4",
                "mountOptions": ["noatime"],
            }
        ],
    }
    user.kubewright("replace", "-f-", stdin=json.dumps(documents))


def test_the_documented_cluster_boots_and_resolves_names(world):  # noqa: F811
    aws, user, machines = world.aws, world.user, world.machines
    before, (create, validate) = counts(aws), example()
    create.remove("--yes")
    kms_key = aws.client("kms", REGION).create_key()["KeyMetadata"]["Arn"]
    user.kubewright(*create, "--set", f"spec.keyring.kmsKey={kms_key}")
    add_secrets_and_a_volume(user)
    user.kubewright("update", "cluster", NAME, "--yes")
    world.start_controllers()
    user.kubewright(*validate)
    workers = user.nodes("-l", "node-role.kubernetes.io/node")
    assert (len(control_plane(user)), len(workers)) == (3, 3)
    world.assert_a_pod_resolves_a_service()
    eventually(lambda: user.get("deployment", "-n", "kube-system", "ebs-csi-controller"))
    user.assert_plan_is_empty(NAME)

    assert "signer.key" not in machines.run(workers[0], "ls", "/etc/kubernetes/pki")
    assert machines.run(workers[0], "sh", "-c", "command -v python3") == ""
    assert "containerd://2." in user.kubectl("get", "node", workers[0], "-owide")
    hosts = {urlsplit(url).hostname for url in world.publishers.asked}
    assert {"dl.k8s.io", "github.com", "helm.cilium.io", "registry.k8s.io"} < hosts
    assert world.denied == []
    assert [name for name, text in aws.consoles.items() if "FAILED agent" in text] == []

    mounts = [machines.run(each, "findmnt", "-no", "FSTYPE,OPTIONS", "/data") for each in workers]
    (mounted,) = filter(None, mounts)
    assert mounted.startswith("ext4")
    assert "noatime" in mounted
    assert LOGIN in machines.run(workers[0], "cat", "/var/lib/kubelet/config.json")
    assert '"0"' in machines.run(workers[0], "cat", "/etc/apt/apt.conf.d/99kubewright-updates")
    user.kubectl("create", "configmap", "sealed", "--from-literal=word=in-the-clear")
    in_etcd = etcdctl(
        machines, control_plane(user)[0], "get", "/registry/configmaps/default/sealed"
    )
    assert "k8s:enc:aescbc:v1:supplied:" in in_etcd
    assert "in-the-clear" not in in_etcd

    drop = ("OUTPUT", "-t", "raw", "-d", "100.64.0.10", "-j", "DROP")
    assert machines.run(workers[0], "iptables", "--insert", *drop) == ""
    problem = f"DNS does not answer on {workers[0]}"
    eventually(lambda: problem in user.kubewright("validate", "cluster", NAME, code=None).stderr)
    machines.run(workers[0], "iptables", "--delete", *drop)
    user.kubewright(*validate)

    # No operator takes part: the group replaces the machine, which unwraps the keyring itself.
    assert b"PRIVATE KEY" not in stored(aws, "keys/keyring.json")
    lost = control_plane(user)[0]
    aws.client("autoscaling", REGION).terminate_instance_in_auto_scaling_group(
        InstanceId=lost, ShouldDecrementDesiredCapacity=False
    )
    eventually(lambda: len(set(control_plane(user)) - {lost}) == 3, timeout=400)
    user.kubewright(*validate)
    assert world.denied == []

    user.kubewright("delete", "cluster", NAME, "--yes")
    assert holdings(aws, REGION)["Instances"] == []
    assert counts(aws) == before
