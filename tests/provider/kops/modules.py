"""Configurations in terraform-provider-kops' syntax."""

import json
import shutil

from tests.clouds.aws.account import KEY
from tests.e2e.terraform import without_nulls

SOURCE = "terraform.local/kubewright/kops"
CLUSTER, UPDATER = "kops_cluster.demo", "kops_cluster_updater.demo"
GROUPS = {"main": {"role": "Master"}, "nodes": {"role": "Node"}}
SKIPS = {"validate": {"skip": True}, "rolling_update": {"skip": True}}


def required(release="1.25.4"):
    return {"kops": {"source": SOURCE, "version": release}}


def write(module, cluster=None, groups=GROUPS, updater=None, *, release="1.25.4", **blocks):
    cloud = {"local": {}} if release != "1.23.5" else "local"
    owner = {"cluster_name": f"${{{CLUSTER}.name}}"}
    keepers = {name: f"${{kops_instance_group.{name}.revision}}" for name in groups}
    keepers["cluster"] = f"${{{CLUSTER}.revision}}"
    resources = {
        "kops_cluster": {"demo": {"name": "demo", "cloud_provider": cloud, **(cluster or {})}},
        "kops_instance_group": {n: {**owner, "name": n, **own} for n, own in groups.items()},
        "kops_cluster_updater": {"demo": {**owner, "keepers": keepers, **SKIPS, **(updater or {})}},
    }
    blocks["resource"] = {k: v for k, v in resources.items() if v} | blocks.get("resource", {})
    blocks["terraform"] = {"required_providers": required(release)}
    (module.directory / "main.tf.json").write_text(json.dumps(blocks, indent=1))
    if not (module.directory / ".terraform/providers" / SOURCE / release).exists():
        module.run("init", "-upgrade")
    return module


def on_aws(**more):
    subnet = {"name": "a", "zone": "us-east-1a", "type": "Public", "provider_id": "subnet-0123abcd"}
    base = {"cloud_provider": {"aws": {}}, "network_id": "vpc-0123abcd", "subnet": [subnet]}
    return base | {"admin_ssh_key": KEY + "\n", "kubernetes_api_access": ["0.0.0.0/0"]} | more


def state(module):
    resources = json.loads((module.directory / "terraform.tfstate").read_text())["resources"]
    return {
        f"{'data.' * (each['mode'] == 'data')}{each['type']}.{each['name']}": without_nulls(
            each["instances"][0]["attributes"]
        )
        for each in resources
    }


def actions(module):
    found = {address: change["actions"] for address, change in module.plan()[1].items()}
    return {address: " ".join(each) for address, each in found.items() if each != ["no-op"]}


def forget(module):
    shutil.move(module.directory / "terraform.tfstate", module.directory / "forgotten")
