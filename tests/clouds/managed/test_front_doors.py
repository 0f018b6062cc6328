"""`create cluster`, the provider and generated code, on every managed cloud."""

import json
import threading
from pathlib import Path

import pytest

from kubewright.errors import KubewrightError
from kubewright.provider.kubewright import Kubewright
from kubewright.provider.protocol.handlers import Call
from tests.clouds.aws.terraform import terraform, validate
from tests.clouds.managed.manifests import write
from tests.e2e.terraform import Module
from tests.e2e.users import User
from tests.provider.conftest import wrapped

# What OVHcloud's fake hands out, as it is and in base 64.
ADMIN_KEY = ("key-marker", "a2V5LW1hcmtlcg")


def test_create_cluster_takes_the_place_and_one_pool_from_flags(cloud, kw):
    flags = f"create cluster shop --cloud {cloud.cloud} --node-size {cloud.machine_types[0]}"
    flags += " --zones us-east-1a,us-east-1b" if cloud.cloud == "eks" else f" {cloud.import_flags}"
    flags += f" --region {cloud.place['region']}" if cloud.cloud == "aks" else ""
    assert "--networking: only for --cloud aws" in kw.refuses(f"{flags} --networking calico")
    kw(f"{flags} --node-count 3 --admin-access 192.0.2.0/24 --yes")
    assert cloud.state()["pools"]["nodes"]["bounds"] == (3, 3)
    assert kw.run("update cluster shop --detailed-exitcode").code == 0
    assert "kubernetesVersion" not in kw("get cluster shop -o yaml")


@pytest.mark.binaries
def test_the_provider_plans_nothing_after_the_cloud_has_moved_on(cloud, kw, home):
    user = wrapped(User(home), "quick_polls")
    user.environment |= cloud.environment
    write(cloud)
    module = Module(user, "terraform").write({"demo": {"manifest_path": "../../c.yaml"}})
    said = module.apply()
    assert module.state()["host"] == cloud.api[0]
    assert module.state()["resolved_kubernetes_version"].startswith("1.32")
    cloud.go_its_own_way()
    module.assert_plan_is_empty()
    write(cloud, pool={"maxSize": 6})
    said += module.apply()
    assert module.state()["resolved_kubernetes_version"].startswith("1.33")
    assert not any(secret in said + str(module.state()) for secret in ADMIN_KEY)
    module.assert_plan_is_empty()
    module.destroy()
    assert cloud.state() is None


@pytest.mark.binaries
def test_the_provider_builds_a_lost_cluster_again_at_another_address(fake_for, kw, home):
    user, cloud = wrapped(User(home), "quick_polls"), fake_for("ovh")
    user.environment |= cloud.environment
    write(cloud)
    module = Module(user, "terraform").write({"demo": {"manifest_path": "../../c.yaml"}})
    module.apply()
    cloud.lose()
    cloud.api = ("https://127.0.0.1:2", cloud.api[1])
    assert "The connection to cluster shop has changed" in module.apply()
    assert "https://127.0.0.1:2" in module.apply("-refresh-only")
    module.assert_plan_is_empty()


@pytest.mark.binaries
def test_the_provider_deletes_a_control_plane_that_never_came_up_only_on_request(
    fake_for, kw, home
):
    user, cloud = wrapped(User(home), "quick_polls"), fake_for("eks")
    user.environment |= cloud.environment
    write(cloud)
    module = Module(user, "terraform").write({"demo": {"manifest_path": "../../c.yaml"}})
    cloud.fails_next_cluster = True
    assert "the cluster has failed" in module.apply(code=1)
    assert "Run `kubewright delete cluster shop --yes`" in module.apply(code=1)
    user.kubewright("delete", "cluster", "shop", "--yes")
    module.apply()
    assert module.state()["host"] == cloud.api[0]
    module.assert_plan_is_empty()


@pytest.mark.binaries
def test_the_provider_takes_overrides_as_text(fake_for, kw, home):
    user, cloud = wrapped(User(home), "quick_polls"), fake_for("ovh")
    user.environment |= cloud.environment
    pool = {"role": "Node", "machine_type": "b2-7"}
    pool["overrides"] = json.dumps(
        {"autoscaling": (scaling := {"scaleDownUnneededTimeSeconds": 90})}
    )
    own = {"overrides": "customization:\n  cilium:\n    hubble: {enabled: true}\n"}
    spec = {"name": "shop", "cloud_provider": "ovh", "ovh": own, "instance_groups": {"pool": pool}}
    module = Module(user, "terraform").write({"demo": spec | cloud.place})
    module.apply()
    assert cloud.described()["pools"]["pool"]["autoscaling"] == scaling
    assert cloud.cluster["customization"]["cilium"] == {"hubble": {"enabled": True}}
    module.assert_plan_is_empty()


def test_the_provider_reaches_a_cluster_that_generated_code_has_built(fake_for, kw):
    provider, call, cloud = Kubewright(), Call(threading.Event()), fake_for("ovh")
    provider.configure(call, {})
    sources = [*provider.data_sources.values(), *provider.ephemerals.values()]
    write(cloud)
    kw("apply -f c.yaml --target terraform --out code --yes")
    with pytest.raises(KubewrightError, match="has not been built"):
        sources[1].read(call, {"name": "shop"})
    cloud.make_foreign()
    cloud.mark(Path("code/kubernetes.tf").read_text())
    assert [each.read(call, {"name": "shop"})["host"] for each in sources] == [cloud.api[0]] * 2


@pytest.mark.binaries
def test_one_root_module_holds_clusters_of_three_clouds(fake_for, kw, tmp_path):
    for name in ("eks", "gke", "aks", "ovh"):
        write(fake_for(name), name=f"shop-{name}", web={"nodeLabels": {"tier": "web"}})
        kw(f"apply -f c.yaml --target terraform --out {'root/' * (name != 'ovh')}{name} --yes")
    # Its provider cannot be had, so only its form is checked.
    terraform(tmp_path / "ovh", "fmt", "-check", "-diff")
    root = tmp_path / "root"
    validate(root, [root / name for name in ("eks", "gke", "aks")])
    chosen = json.loads(terraform(root, "version", "-json"))["provider_selections"]
    assert {Path(source).name for source in chosen} == {"aws", "google", "azurerm"}
