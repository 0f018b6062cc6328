"""What every managed cloud does, through its vendor's SDK, against a fake."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.clouds.managed.manifests import APPLY, apply, assert_settled, planned, write
from tests.fakes import altered
from tests.spec.samples import SHARED, needs_shared

MARKED = {"nodeLabels": {"tier": "web"}, "taints": ["dedicated=web:NoSchedule"]}


def pool(cloud, name="pool"):
    return cloud.state()["pools"][name]


def events(cloud, *verbs):
    return [each for each in cloud.history if each[0] in verbs]


def kill_after(cloud, verb, command=APPLY):
    """Kills the command once the cloud has taken the request, and before it has heard so."""
    process = subprocess.Popen(
        [*altered.command("quick_polls"), *command.split()], stderr=subprocess.PIPE
    )
    before = len(events(cloud, verb))

    def kill(request):
        if verb is None or len(events(cloud, verb)) > before:
            process.kill()
            process.wait()

    cloud.on_write = kill
    said = process.communicate()[1]
    cloud.on_write = lambda request: None
    assert process.returncode == -9, said


@needs_shared
def test_the_reference_example_works_as_written(cloud, kw):
    Path("c.yaml").write_text((SHARED / f"examples/{cloud.cloud}.yaml").read_text())
    kw("apply -f c.yaml --yes")
    assert kw.run("apply -f c.yaml --detailed-exitcode").code == 0
    assert pool(cloud)["bounds"] == (1, 3)
    kw("delete cluster shop --yes")
    assert cloud.state() is None


def test_create_reach_and_delete(cloud, kw):
    write(cloud, {"kubernetesApiAccess": ["192.0.2.0/24"]}, web=MARKED)
    assert {"create ControlPlane shop", "create Pool pool", "create Pool web"} <= {*planned(kw)}
    assert cloud.writes == []
    apply(kw)
    assert pool(cloud, "web")["labels"]["tier"] == "web"
    assert pool(cloud, "web")["taints"] == ["dedicated"]

    entry = yaml.safe_load(kw("export kubeconfig shop --kubeconfig -"))
    assert entry["clusters"][0]["cluster"]["server"] == cloud.api[0]
    assert "exec" in entry["users"][0]["user"]
    status = json.loads(kw("credential --name shop"))["status"]
    assert status.get("token") or status["clientKeyData"]
    assert "has nothing to work on" in kw.run("rotate ca shop").err

    assert "delete ControlPlane shop" in kw("delete cluster shop").replace("- ", "delete ")
    kw("delete cluster shop --yes")
    assert cloud.state() is None
    assert "shop" not in kw.run("get clusters").out


@pytest.mark.parametrize("version", [None, "1.32"])
@pytest.mark.slow
def test_what_the_cloud_chooses_is_no_difference(cloud, kw, version):
    write(cloud, {"kubernetesVersion": version}, web=MARKED)
    apply(kw)
    cloud.go_its_own_way()
    cloud.autoscale("pool", 3)
    before, writes = cloud.state(), len(cloud.writes)
    assert before["version"] == "1.33"
    assert_settled(kw)
    kw(APPLY)
    assert len(cloud.writes) == writes

    write(cloud, {"kubernetesVersion": version}, web={"nodeLabels": {"tier": "db"}})
    apply(kw)
    was = before["pools"]["web"]
    assert pool(cloud, "web")["labels"] == was["labels"] | {"tier": "db"}
    assert pool(cloud, "web")["taints"] == [key for key in was["taints"] if key != "dedicated"]
    assert pool(cloud) == before["pools"]["pool"]


def test_an_empty_list_of_places_leaves_them_to_the_cloud(cloud, kw):
    write(cloud, pool={"subnets" if cloud.cloud == "eks" else "zones": []})
    apply(kw)
    assert events(cloud, "delete pool") == []


def test_new_bounds_clamp_the_size_and_otherwise_leave_it(cloud, kw):
    write(cloud, pool={"maxSize": 9})
    apply(kw)
    cloud.autoscale("pool", 6)
    for bounds, size in (((3, 12), 6), ((3, 3), 3), ((6, 9), 6)):
        write(cloud, pool=dict(zip(("minSize", "maxSize"), bounds, strict=True)))
        assert planned(kw) == ["update Pool pool"]
        apply(kw)
        assert (pool(cloud)["bounds"], pool(cloud)["size"]) == (bounds, size)


def test_a_pool_is_replaced_by_one_that_is_ready_first(cloud, kw):
    write(cloud)
    apply(kw)
    cloud.autoscale("pool", 3)
    cloud.history.clear()
    write(cloud, pool={"machineType": cloud.machine_types[1]})
    assert planned(kw) == ["replace Pool pool", "delete Pool pool"]
    apply(kw)
    ((name, found),) = cloud.state()["pools"].items()
    assert cloud.history == [("create pool", name), ("pool ready", name), ("delete pool", "pool")]
    assert (found["type"], found["size"]) == (cloud.machine_types[1], 3)

    write(cloud, pool=None, other={})
    apply(kw)
    assert list(cloud.state()["pools"]) == ["other"]


@pytest.mark.slow
def test_an_upgrade_goes_one_minor_with_the_control_plane_first(cloud, kw):
    write(cloud, {"kubernetesVersion": "1.32"})
    apply(kw)
    write(cloud, {"kubernetesVersion": "1.34"})
    assert "Apply 1.33, then 1.34" in kw.refuses(APPLY)
    write(cloud, {"kubernetesVersion": "v1.33"})
    apply(kw)
    assert events(cloud, "upgrade", "upgrade pool")[0] == ("upgrade", "1.33")
    assert (cloud.state()["version"], pool(cloud)["version"]) == ("1.33", "1.33")

    write(cloud)
    apply(kw)
    assert "1.34" in kw("upgrade cluster shop --yes")
    apply(kw)
    assert (cloud.state()["version"], pool(cloud)["version"]) == ("1.34", "1.34")
    write(cloud, {"kubernetesVersion": "1.35"})
    assert "does not offer 1.35" in kw.refuses(APPLY)


@pytest.mark.slow
def test_a_failed_operation_gives_the_clouds_words_and_keeps_the_old_pool(cloud, kw):
    write(cloud)
    apply(kw)
    cloud.fails_next_pool = True
    write(cloud, pool={"machineType": cloud.machine_types[1]})
    result = kw.run(APPLY)
    assert result.code == 1
    assert cloud.failure_text in result.err
    assert pool(cloud)["type"] == cloud.machine_types[0]
    apply(kw)
    assert [each["type"] for each in cloud.state()["pools"].values()] == [cloud.machine_types[1]]


@pytest.mark.parametrize("then", ["apply", "delete"])
@pytest.mark.slow
def test_a_create_that_fails_midway_needs_no_import(cloud, kw, then):
    write(cloud)
    cloud.fails_next_pool = True
    assert cloud.failure_text in kw.run(APPLY).err
    if then == "apply":
        apply(kw)
    kw("delete cluster shop --yes")
    assert (len(events(cloud, "create cluster")), cloud.state()) == (1, None)


@pytest.mark.slow
def test_the_advice_on_a_control_plane_that_never_came_up_leads_to_a_cluster(cloud, kw):
    write(cloud)
    cloud.fails_next_cluster = True
    first = kw.run(APPLY)
    assert (first.code, cloud.failure_text in first.err) == (1, True)
    assert cloud.failure_text in kw.run("apply -f c.yaml --cloudonly").err
    if cloud.cloud == "aks":
        assert "run the command again" in first.err
    else:
        written, second = len(cloud.writes), kw.run(APPLY)
        assert (second.code, cloud.failure_text in second.err) == (1, True)
        assert cloud.writes[written:] == []
        for result in (first, second):
            assert "kubewright delete cluster shop" in result.err
        kw("delete cluster shop --yes")
    apply(kw)
    assert list(cloud.state()["pools"]) == ["pool"]


@pytest.mark.parametrize("name", ["eks", "ovh"])
def test_a_cluster_that_failed_to_get_an_address_is_planned_and_validated(fake_for, kw, name):
    cloud = fake_for(name)
    Path("ns.yaml").write_text("{apiVersion: v1, kind: Namespace, metadata: {name: web}}")
    write(cloud, {"services": {"web": {"manifests": ["ns.yaml"]}}})
    cloud.fails_next_cluster = True
    assert kw.run(APPLY).code == 1
    plan = kw.run("apply -f c.yaml")
    assert (plan.code, cloud.failure_text in plan.err) == (0, True), plan.err
    assert "Services were not compared" in plan.err
    said = kw.run("validate cluster shop").err
    assert ("is not ready" in said, said.count(cloud.failure_text)) == (True, 1)


@pytest.mark.slow
def test_a_killed_command_is_finished_by_the_next(cloud, kw):
    write(cloud, {"kubernetesVersion": "1.32"})
    kill_after(cloud, "create cluster")
    apply(kw)
    assert len(events(cloud, "create cluster")) == 1

    write(cloud, {"kubernetesVersion": "1.33"})
    kill_after(cloud, None)
    apply(kw)
    cloud.finish()
    assert events(cloud, "upgrade") == [("upgrade", "1.33")]

    write(cloud, {"kubernetesVersion": "1.33"}, pool={"machineType": cloud.machine_types[1]})
    kill_after(cloud, "create pool")
    apply(kw)
    assert len(cloud.state()["pools"]) == 1

    kill_after(cloud, "delete cluster", "delete cluster shop --yes")
    kw("delete cluster shop --yes")
    assert cloud.state() is None


@pytest.mark.slow
def test_throttling_and_the_clouds_own_work_are_waited_out(cloud, kw):
    write(cloud)
    cloud.throttled = 2
    cloud.on_write = lambda request: setattr(cloud, "throttled", 2)
    apply(kw)
    cloud.occupy()
    write(cloud, pool={"maxSize": 6})
    apply(kw)
    assert pool(cloud)["bounds"] == (1, 6)


def test_under_terraform_an_apply_delivers_only_what_its_code_ignores(cloud, kw):
    write(cloud, {"kubernetesVersion": "1.32"}, pool={"maxSize": 9})
    apply(kw)
    cloud.autoscale("pool", 3)
    write(cloud, {"kubernetesVersion": "1.33"}, pool={"minSize": 6, "maxSize": 9})
    kw("apply -f c.yaml --target terraform --out code --yes")
    apply(kw)
    assert (cloud.state()["version"], pool(cloud)["size"]) == ("1.33", 6)
    write(
        cloud,
        {"kubernetesVersion": "1.33"},
        pool={"minSize": 6, "maxSize": 9, "nodeLabels": {"a": "b"}},
    )
    assert "is built by Terraform, which has yet to update Pool pool" in kw.run(APPLY).err


def test_a_name_conflict_is_refused_until_it_is_imported(cloud, kw):
    cloud.make_foreign()
    write(cloud)
    assert "kubewright import cluster shop" in kw.run(APPLY).err
    Path("c.yaml").write_text(kw(f"import cluster shop --cloud {cloud.cloud} {cloud.import_flags}"))
    assert_settled(kw)
    assert cloud.writes == []
    assert cloud.api[0] in kw("export kubeconfig shop --kubeconfig -")
    kw("delete cluster shop --yes")
    assert cloud.state() is None


def test_a_cluster_that_is_gone_is_made_again_or_counts_as_deleted(cloud, kw):
    write(cloud, {"kubernetesApiAccess": ["192.0.2.0/24"]})
    apply(kw)
    cloud.lose()
    assert "create ControlPlane shop" in planned(kw)
    apply(kw)
    cloud.lose()
    kw("delete cluster shop --yes")


def test_mistakes_are_named_by_the_plan(cloud, kw):
    write(cloud, pool={"machineType": cloud.machine_types[0] + "x"})
    assert f"Did you mean {cloud.machine_types[0]}?" in kw.refuses(APPLY)
    write(cloud, {"kubelet": {"maxPods": 9}}, main={"role": "ControlPlane"})
    said = kw.refuses(APPLY)
    assert f"spec.kubelet: cannot be set on the {cloud.cloud} cloud" in said
    assert "runs the control plane itself" in said
    if "region" in cloud.place:
        write(cloud, {"region": cloud.place["region"] + "9"})
        assert "has no region" in kw.refuses(APPLY)
    write(cloud, {"serviceClusterIPRange": "10.200.0.0/20"})
    assert cloud.writes == []
    apply(kw)
    write(cloud, {"serviceClusterIPRange": "10.201.0.0/20"})
    assert "that needs a new cluster" in kw.refuses(APPLY)


def test_missing_credentials_are_named_with_the_fix(cloud, kw, monkeypatch):
    write(cloud)
    for name in cloud.credential_variables:
        monkeypatch.delenv(name)
    said = kw.refuses(APPLY)
    assert any(name in said for name in cloud.credential_variables), said
