"""Operating a cluster on AWS whose instances really boot. tests/boot has the first boot alone."""

import json

import pytest

from tests.boot.publishers import BUSYBOX
from tests.boot.world import (
    FOR_THIS_HOST,
    KUBERNETES,
    REGION,
    VALIDATE,
    control_plane,
    etcd_members,
    etcdctl,
    world,  # noqa: F401
)
from tests.clouds.aws.account import APPLY, NAME, counts, holdings, tags, write
from tests.e2e.terraform import Module, configure_mirrors
from tests.e2e.users import eventually, pod
from tests.promises.first_release import first_release

pytestmark = [pytest.mark.binaries, pytest.mark.timeout(3000)]
WORKERS = ("-l", "node-role.kubernetes.io/node")


def describe(zones="a", nodes=None, **more):
    members = [{"name": zone, "instanceGroup": f"main-{zone}"} for zone in zones]
    cluster = FOR_THIS_HOST | {
        "kubernetesVersion": KUBERNETES[-1],
        "subnets": [{"name": zone, "zone": REGION + zone} for zone in zones],
        "etcdClusters": [{"name": name, "etcdMembers": members} for name in ("main", "events")],
        "networking": {"kubenet": {}},
    }
    groups = {f"main-{zone}": {"role": "ControlPlane", "subnets": [zone]} for zone in zones}
    write(cluster | more, main=None, nodes=nodes or {}, **groups)


def start(world):  # noqa: F811
    """The operator only looks, so the instances must come up by themselves."""
    world.user.kubewright(*APPLY.split())
    world.user.kubewright("export", "kubeconfig", NAME, "--admin")
    world.start_controllers()
    world.user.kubewright(*VALIDATE)
    world.user.kubectl("create", "configmap", "kept", "--from-literal=since=the-start")


def etcd_volumes(aws):
    return {
        e["VolumeId"] for e in holdings(aws, REGION)["Volumes"] if "kubewright/member" in tags(e)
    }


def test_a_cluster_behind_a_mirror_heals_and_rolls(world):  # noqa: F811
    aws, user, machines = world.aws, world.user, world.machines
    script = "#!/bin/sh\necho grüß >/greeting"
    nodes = {
        "additionalUserData": [{"name": "a.sh", "type": "text/x-shellscript", "content": script}],
        "compressUserData": True,
        "packages": ["tree"],
    }
    container = {"image": BUSYBOX, "command": ["touch", "/rootfs/hooked"]}
    static = json.dumps(pod("static", image=BUSYBOX, hostNetwork=True))
    settings = {
        "assets": {"fileRepository": world.publishers.mirror},
        "iam": {"allowContainerRegistry": True},
        "hooks": [{"name": "first", "before": ["kubelet"], "execContainer": container}],
        "fileAssets": [{"path": "/etc/kubernetes/manifests/static.json", "content": static}],
        "kubelet": FOR_THIS_HOST["kubelet"] | {"protectKernelDefaults": True},
    }
    before = counts(aws)
    describe("abc", nodes, **settings)
    start(world)
    (worker,) = user.nodes(*WORKERS)
    assert machines.run(worker, "cat", "/greeting", "/hooked") == "grüß\n"
    assert machines.run(worker, "tree", "--version").startswith("tree v")
    user.await_ready(f"static-{worker}")
    world.assert_a_pod_resolves_a_service()
    user.assert_plan_is_empty(NAME)
    listed = json.loads(user.kubewright("get", "assets", NAME, "-o", "json").stdout)
    fetched = {url for url in world.publishers.asked if "registry.k8s.io" not in url}
    assert fetched == {e["download"] for e in listed if "containerd-static" not in e["download"]}

    old = control_plane(user)[1]
    members = etcd_members(machines, old)
    aws.client("autoscaling", REGION).terminate_instance_in_auto_scaling_group(
        InstanceId=old, ShouldDecrementDesiredCapacity=False
    )
    known = set(user.nodes()) | {old}
    (new,) = eventually(lambda: set(user.nodes()) - known, 600)
    user.kubewright(*VALIDATE)
    assert len(members) == 3
    assert etcd_members(machines, new) == members
    assert "formats" not in aws.consoles[new]
    kept = etcdctl(machines, new, "get", "--consistency=s", "/registry/configmaps/default/kept")
    assert "the-start" in kept
    assert "is the member" in user.kubewright("logs", new, "agent", "--name", NAME).stdout
    assert "etcdserver" in user.kubewright("logs", new, "etcd", "--name", NAME).stdout
    user.kubewright("delete", "instance", new, "--name", NAME, "--yes")
    assert new not in user.nodes()

    describe("abc", nodes | {"nodeLabels": {"tier": "web"}}, **settings)
    configure_mirrors(user)
    module = Module(user, "terraform").write({"demo": {"manifest_path": "../c.yaml"}})
    module.run("import", "kubewright_cluster.demo", NAME)
    module.apply()
    assert user.nodes("-l", "tier=web") == user.nodes(*WORKERS) != [worker]
    module.assert_plan_is_empty()
    user.assert_plan_is_empty(NAME)
    assert world.denied == []
    module.destroy()
    assert counts(aws) == before


def test_an_upgrade_a_restore_and_a_rotation(world):  # noqa: F811
    aws, user = world.aws, world.user

    def kubelets():
        return {node["status"]["nodeInfo"]["kubeletVersion"] for node in user.get("nodes")}

    def assert_works():
        user.kubewright(*VALIDATE)
        assert user.get("configmap", "kept")["data"] == {"since": "the-start"}
        world.assert_a_pod_resolves_a_service()
        user.assert_plan_is_empty(NAME)
        assert (etcd_volumes(aws), world.denied) == (volumes, [])

    describe(kubernetesVersion=KUBERNETES[0])
    start(world)
    volumes = etcd_volumes(aws)
    assert kubelets() == {f"v{KUBERNETES[0]}"}
    describe()
    user.kubewright("apply", "-f", "c.yaml", "--yes")
    assert kubelets() == {f"v{KUBERNETES[1]}"}
    assert "before-upgrade" in user.kubewright("backup", "list", NAME).stdout
    assert_works()

    user.kubewright("backup", "create", NAME)
    listed = user.kubewright("backup", "list", NAME).stdout.split()
    (backup,) = (word for word in listed if word.endswith("-manual"))
    user.kubectl("delete", "configmap", "kept")
    revision = int(
        json.loads(user.kubectl("create", "cm", "later", "-ojson"))["metadata"]["resourceVersion"]
    )
    user.kubewright("backup", "restore", backup, "--name", NAME, "--yes")
    assert_works()
    again = json.loads(user.kubectl("create", "cm", "later", "-ojson"))
    assert int(again["metadata"]["resourceVersion"]) > revision

    user.run("cp", ".kube/config", "old-kubeconfig")
    user.kubewright("rotate", "ca", NAME, "--yes")
    assert_works()
    old = ("--kubeconfig=old-kubeconfig", "--insecure-skip-tls-verify", "get", "nodes")
    assert "logged in" in user.run("kubectl", *old, code=1).stderr


def test_a_cluster_of_the_first_release_is_rolled_once(world, tmp_path):  # noqa: F811
    aws, user, machines = world.aws, world.user, world.machines
    # That agent needs the image's Python and iptables.
    machines.links["usr/bin/python3"] = "cloud-init-interpreter"
    describe(packages=["iptables"])
    user.run(*first_release(tmp_path / "old"), *APPLY.split())
    user.kubewright("export", "kubeconfig", NAME, "--admin")
    world.start_controllers()
    eventually(lambda: len(user.nodes()) == 2, 600)
    user.kubectl("wait", "--for=condition=Ready", "--timeout=300s", "nodes", "--all")
    user.kubectl("create", "configmap", "kept", "--from-literal=since=the-start")
    old, volumes = set(user.nodes()), etcd_volumes(aws)
    members = etcd_members(machines, *control_plane(user))
    assert len(volumes) == 2

    machines.links.clear()
    user.kubewright("reconcile", "cluster", NAME, "--yes")
    user.kubewright(*VALIDATE)
    assert set(user.nodes()).isdisjoint(old)
    assert len(aws.ec2(REGION).all_instances()) == 4
    assert (etcd_volumes(aws), etcd_members(machines, *control_plane(user))) == (volumes, members)
    assert user.get("configmap", "kept")["data"] == {"since": "the-start"}
    world.assert_a_pod_resolves_a_service()
    user.assert_plan_is_empty(NAME)
