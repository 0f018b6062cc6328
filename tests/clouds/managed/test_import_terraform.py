"""`import terraform`, for the clusters of Kubestack and of plain resources."""

import json
import re
from pathlib import Path

import pytest
import yaml

from kubewright.conversion.workspaces import with_environments
from kubewright.spec.document import Document
from kubewright.spec.environments import resolve
from kubewright.spec.manifest import build
from tests.clouds.managed.manifests import (
    APPLY,
    apply,
    assert_settled,
    differing,
    edit,
    flat,
)
from tests.fakes import origins

pytestmark = pytest.mark.slow
# All that a rebuilt cluster has otherwise. Each is something more, or another spelling.
REBUILT = {
    "eks": r"""addOns\.(coredns|kube-proxy|vpc-cni)\.  # managed, so that upgrades move them
        |pools\.\w+\.(launchTemplate\.(MetadataOptions|Block|TagSpec)|diskSize)  # IMDSv2, gp3, tags
        |pools\.\w+\.tags\.kubernetes.io/cluster/  # EKS no longer needs it
        |resourcesVpcConfig.subnetIds|pools\.\w+\.subnets  # in another order""",
    "gke": r"""(?i).*privateNodes  # the newer of two fields
        |pools\.\w+\.autoscaling\.(total)?(min|max)NodeCount  # totals, and not by zone
        |controlPlaneEndpointsConfig|ipAllocationPolicy  # what GKE chose, written out
        |pools\.\w+\.(nodeDrainConfig|config.labels.kubewright/)  # our own""",
    "aks": "$^",
    "ovh": "$^",
}


def built(cloud, workspace="ops"):
    resources = getattr(origins, cloud.cloud)(cloud, workspace)
    cloud.finish()
    cloud.writes.clear()
    Path(f"{workspace}.json").write_text(json.dumps(origins.state(resources)))


def test_it_is_imported_with_an_empty_plan_and_can_be_built_again(cloud, kw):
    built(cloud)
    before, result = cloud.described(), kw.run("import terraform ops.json")
    assert result.code == 0, result.err
    assert "key-marker" not in result.out + result.err
    Path("c.yaml").write_text(result.out)
    assert_settled(kw)
    kw(APPLY)
    assert cloud.writes == []
    assert kw("import terraform ops.json") == result.out

    (name,) = (row[0] for row in kw.rows("get clusters"))
    kw(f"delete cluster {name} --unregister --yes")
    cloud.lose()
    apply(kw)
    after = cloud.described()
    changed = {
        path for path in differing(before, after) if not re.match(REBUILT[cloud.cloud], path, re.X)
    }
    assert {path: (flat(before).get(path), flat(after).get(path)) for path in changed} == {}
    assert cloud.state()["pools"].keys() == before["pools"].keys()


def test_kubestacks_modules_are_released_and_what_is_left_is_listed(fake_for, kw):
    built(eks := fake_for("eks"))
    result = kw.run("import terraform ops.json")
    steps, left = result.err.split("nothing manages them:")
    assert "terraform workspace select ops" in steps
    assert "terraform state rm module.eks module.gpu\n" in steps
    assert left.split() == [
        "module.eks.aws_vpc.current",
        "module.gpu.aws_launch_template.current[0]",
    ]

    Path("c.yaml").write_text(result.out)
    old = eks.described()["pools"]["GPU_pool"]
    edit("gpu-pool", machineType="g4dn.2xlarge")
    apply(kw)
    (new,) = (pool for name, pool in eks.described()["pools"].items() if name != "default")
    changed = {path for path in differing(old, new) if "TagSpecifications" not in path}
    assert changed == {
        "instanceTypes",
        "nodegroupName",
        "launchTemplate.BlockDeviceMappings.0.Ebs.DeleteOnTermination",
    }


def test_plain_resources_get_removed_blocks(fake_for, kw):
    built(fake_for("ovh"))
    # As PowerShell writes it.
    Path("ops.json").write_bytes(Path("ops.json").read_text().encode("utf-16"))
    kw("import terraform ops.json --out moved --dry-run")
    assert "management" not in kw.run("get clusters").out
    text = Path("moved/removed.tf").read_text()
    kinds = ["ovh_cloud_project_kube.mykube", "ovh_cloud_project_kube_nodepool.pool"]
    assert (re.findall("from = (.+)", text), text.count("destroy = false")) == (kinds, 2)
    Path("moved/removed.tf").write_text("mine")
    assert "is not overwritten" in kw.refuses("import terraform ops.json --out moved")


def test_workspaces_become_environments_that_name_their_clusters(fake_for, kw):
    manifests = {}
    for workspace in ("ops", "apps"):
        built(eks := fake_for("eks"), workspace)
        text = kw(f"import terraform {workspace}.json --dry-run")
        manifests[workspace] = build(list(map(Document, yaml.safe_load_all(text))))
    kw("import terraform apps.json")
    documents = with_environments(manifests)
    for workspace, manifest in manifests.items():
        found = build(resolve(list(map(Document, documents)), workspace))
        assert (found.name, found.cluster, found.groups) == (
            manifest.name,
            manifest.cluster,
            manifest.groups,
        )
    Path("c.yaml").write_text(yaml.safe_dump_all(documents))
    assert kw.run("apply -f c.yaml --env apps --cloudonly --detailed-exitcode").code == 0
    assert eks.writes == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is not JSON"),
        ("[]", "is not what `terraform show -json` prints"),
        ('{"version": 4, "lineage": "a"}', "is a state file"),
        ('{"format_version": "1.0"}', "has no resource of the types"),
        (
            '{"format_version": "1.0", "values": {"root_module": {"resources": [{}]}}}',
            "lacks a part",
        ),
    ],
)
def test_another_file_is_refused(kw, fake_for, text, words):
    Path("ops.json").write_text(text)
    assert words in kw.refuses("import terraform ops.json")


def test_names_that_only_the_cloud_allows_are_kept_in_cloud_name(fake_for, kw):
    (eks := fake_for("eks")).make_foreign("Prod_EKS")
    for name in ("general_workers", "general-workers", "NodeGroup1"):
        eks.make_foreign_pool(name, eks.pools["pool"]["subnets"], {})
    Path("c.yaml").write_text(kw("import cluster Prod_EKS --cloud eks --region us-east-1"))
    names = [each["metadata"]["name"] for each in yaml.safe_load_all(Path("c.yaml").read_text())]
    assert sorted(names) == [
        "general-workers",
        "general-workers-2",
        "nodegroup1",
        "pool",
        "prod-eks",
    ]
    assert_settled(kw)
    edit("nodegroup1", spot=True)
    edit("prod-eks", deletionProtection=True)
    apply(kw)
    assert ("NodeGroup1" in eks.pools, len(eks.pools)) == (False, 4)
    kw("delete cluster prod-eks --unregister --yes")
    assert eks.cluster["name"] == "Prod_EKS"
