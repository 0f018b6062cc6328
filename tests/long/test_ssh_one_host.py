"""One host alone: from Terraform, with no network, and with a bucket for its backups."""

import json
import re
import threading
from pathlib import Path

import pytest

from tests.boot.publishers import BUSYBOX
from tests.boot.world import FOR_THIS_HOST, KUBERNETES
from tests.e2e.terraform import Module, configure_mirrors
from tests.e2e.users import EXAMPLES, eventually, pod
from tests.fakes.aws import BUCKET, Moto
from tests.ssh.conftest import rack  # noqa: F401
from tests.ssh.rack import NAME

pytestmark = [pytest.mark.binaries, pytest.mark.timeout(900)]

KUBERNETES_PROVIDER = {"kubernetes": {"source": "registry.terraform.io/hashicorp/kubernetes"}}


@pytest.fixture(scope="module", autouse=True)
def blank(rack):  # noqa: F811
    rack.add("a")
    return rack.state("a")


def test_terraform_makes_the_host_the_cluster_and_a_workload_in_one_apply(rack, blank):  # noqa: F811
    def of_cluster(name):
        return f"${{kubewright_cluster.rack.{name}}}"

    configure_mirrors(rack.user)
    hosts = {"a": {"address": "${terraform_data.machine.output}"}}
    cluster = {
        "name": NAME,
        "cloud_provider": "ssh",
        "kubernetes_version": KUBERNETES[-1],
        "ssh": {"user": "ops"},
        "assets": {"file_repository": rack.mirror.mirror},
        "instance_groups": {"main": {"role": "ControlPlane", "hosts": hosts}},
        "containerd": {"config_additions": FOR_THIS_HOST["containerd"]["configAdditions"]},
        "kube_proxy": {"conntrack_max_per_core": 0},
        "kubelet": {"eviction_hard": FOR_THIS_HOST["kubelet"]["evictionHard"]},
    }
    login = {name: of_cluster(f"exec.{name}") for name in ("api_version", "command", "args")}
    connection = {name: of_cluster(name) for name in ("host", "cluster_ca_certificate")}
    module = Module(rack.user, "terraform").write(
        {"rack": cluster},
        required=KUBERNETES_PROVIDER,
        provider={"kubernetes": connection | {"exec": login}},
        resource={
            "terraform_data": {"machine": {"input": rack.addresses["a"]}},
            "kubernetes_namespace_v1": {"web": {"metadata": {"name": "web"}}},
        },
    )
    rack.power_off("a")
    (boot := threading.Timer(20, rack.power_on, ["a"])).start()
    assert "3 added" in module.apply()
    boot.join()
    module.assert_plan_is_empty()
    rack.user.assert_plan_is_empty(NAME)
    assert "3 destroyed" in module.destroy()
    rack.assert_is_as("a", blank)


def test_the_hetzner_example_plans_with_stand_ins_for_its_servers(rack):  # noqa: F811
    module = Module(rack.user, "terraform", "hetzner")
    rack.user.run(module.command[0], "fmt", "-check", EXAMPLES / "hetzner")
    text = (EXAMPLES / "hetzner/main.tf").read_text()
    text = re.sub(r'(?ms)^resource "hcloud_.*?^}$|^ +hcloud +=.*?$', "", text)
    text = text.replace("hcloud_server.host[name].ipv4_address", "terraform_data.host[name].output")
    text += 'resource "terraform_data" "host" {\n for_each = local.servers\n input = each.key\n}\n'
    (module.directory / "main.tf").write_text(text)
    module.run("init")
    assert "7 to add" in module.plan("-var=allowed_cidrs=[]")[0]


def test_after_a_fetch_it_installs_with_no_mirror_and_runs_ordinary_pods(rack, blank, tmp_path):  # noqa: F811
    user = rack.user
    # Helm and kubectl come from conda-forge, which the mirror does not play.
    for each in Path(user.environment["KUBEWRIGHT_CACHE"]).iterdir():
        if each.name != "hosts":
            (tmp_path / each.name).symlink_to(each)
    user.environment["KUBEWRIGHT_CACHE"] = str(tmp_path)
    user.kubewright("fetch", "-f", rack.write(["a"]))
    rack.mirror.asked.clear()
    rack.apply(["a"])
    assert rack.mirror.asked == set()
    user.create(pod("ordinary", image=BUSYBOX))
    user.await_ready("ordinary")


def test_it_uploads_scheduled_backups_itself(rack, blank):  # noqa: F811
    def uploaded():
        listed = s3.client("s3").list_objects_v2(Bucket=BUCKET, Prefix="backups/")
        return [each["Key"] for each in listed.get("Contents", []) if "scheduled" in each["Key"]]

    user, s3 = rack.user, Moto("10.77.1.254")
    s3.reset()
    user.environment |= {k: v for k, v in s3.environment.items() if k.startswith("AWS_")}
    more = {"ssh": {"user": "ops", "backupStore": f"s3://{BUCKET}/backups"}}
    more["backups"] = {"interval": "30s"}
    assert "create secret backupcredentials" in rack.apply(["a"], cluster=more, code=1).stderr
    profile = "[default]\naws_access_key_id = host\naws_secret_access_key = hush-hush\n"
    profile += f"endpoint_url = {s3.url}\n"
    user.kubewright("create", "secret", "backupcredentials", "--name", NAME, "-f-", stdin=profile)
    done = rack.apply(["a"], cluster=more)
    try:
        before = set(uploaded())
        eventually(lambda: set(uploaded()) - before)
        assert {key for key, call in s3.callers if call.startswith(f"s3:PUT /{BUCKET}/")} == {
            "host"
        }
        listed = json.loads(user.kubewright("backup", "list", "-o=json").stdout)
        user.kubewright("backup", "restore", listed[-1]["name"], "--name", NAME, "--yes")
        user.assert_plan_is_empty(NAME)
        assert "hush-hush" not in done.stdout + done.stderr + rack.run("a", "journalctl")
        user.kubewright("delete", "cluster", NAME, "--yes")
    finally:
        s3.close()
    rack.assert_is_as("a", blank)
