"""`get assets`. tests/long compares its list with what booted instances really fetch."""

import json

from kubewright.node.host.bundle import runtime_packages
from tests.clouds.aws.account import NAME, holdings, write

MIRROR = "https://mirror.example.com/files"


def test_a_mirror_can_be_filled_before_the_cluster_is_built(aws, kw):
    write(
        {"kubernetesVersion": "1.34.3", "assets": {"fileRepository": f"{MIRROR}/"}},
        nodes={"machineType": "m6g.large"},
        jump={"role": "Bastion"},
    )
    kw("create -f c.yaml")
    listed = {e["canonical"]: e["download"] for e in json.loads(kw(f"get assets {NAME} -o json"))}
    assert holdings(aws)["Instances"] == []
    assert {each.url for each in runtime_packages()} < listed.keys()
    path = "release/v1.34.3/bin/linux"
    assert listed[f"https://dl.k8s.io/{path}/arm64/kubelet"] == f"{MIRROR}/{path}/arm64/kubelet"
    assert f"https://dl.k8s.io/{path}/amd64/kube-apiserver.sha256" in listed
    assert f"https://dl.k8s.io/{path}/arm64/kube-apiserver" not in listed
    assert f"{MIRROR}/charts/aws-ebs-csi-driver-" in kw(f"get assets {NAME}")
