"""Instances that boot as an API server, in a warm pool, from Karpenter's user data, and on IPv6."""

import json
from ipaddress import ip_address, ip_network

import pytest

from kubewright.pki.certificates import dns_names
from tests.boot.publishers import BUSYBOX
from tests.boot.world import (  # noqa: F401
    FOR_THIS_HOST,
    KUBERNETES,
    REGION,
    VALIDATE,
    control_plane,
    world,
)
from tests.clouds.aws.account import NAME, counts, stored, write
from tests.e2e.users import eventually, pod

pytestmark = [pytest.mark.binaries, pytest.mark.timeout(2400)]
ZONE = f"{REGION}a"
_NEVER = "has never started in Kubewright's tests. See docs/verification.md."
KARPENTER = f"Karpenter is experimental: its controller {_NEVER}"
IPV6 = f"IPv6 is experimental: a cluster with Cilium, Calico or AWS' NAT64 {_NEVER}"
COMMON = FOR_THIS_HOST | {"kubernetesVersion": KUBERNETES[-1]}


def start(world):  # noqa: F811
    world.user.kubewright("create", "-f", "c.yaml")
    world.user.kubewright("update", "cluster", NAME, "--yes")
    world.start_controllers()
    world.user.kubewright(*VALIDATE)


def finish(world, before, experimental):  # noqa: F811
    world.user.assert_plan_is_empty(NAME, [experimental])
    assert world.denied == []
    assert [name for name, text in world.aws.consoles.items() if "FAILED agent" in text] == []
    world.stop_controllers()
    world.user.kubewright("delete", "cluster", NAME, "--yes")
    assert counts(world.aws, REGION) == before


def test_api_servers_a_warm_pool_and_karpenter_boot_and_roll(world):  # noqa: F811
    aws, user, machines = world.aws, world.user, world.machines
    before, balanced = counts(aws, REGION), {"api": {"loadBalancer": {}}}

    def spec(**more):
        scheduler = {
            "config": {
                "profiles": [{"schedulerName": "own"}, {"schedulerName": "default-scheduler"}]
            }
        }
        limits = {
            "kubeScheduler": scheduler | {"memoryLimit": "1Gi"},
            "karpenter": {"enabled": True},
        }
        write(
            COMMON | balanced | limits | {"subnets": [{"name": "a", "zone": ZONE}]},
            api={"role": "APIServer", **more},
            nodes={"minSize": 1, "maxSize": 2, "warmPool": {}, **more},
            pool={"manager": "Karpenter", "minSize": 1, **more},
        )

    spec()
    start(world)
    (main,), (api,), (pooled,) = (
        control_plane(user),
        world.instances("api"),
        world.instances("pool"),
    )
    assert pooled in world.registered
    assert "1073741824" in machines.run(main, "systemctl", "show", "-pMemoryMax", "kube-scheduler")
    own = pod("own", image=BUSYBOX)
    own["spec"]["schedulerName"] = "own"
    user.create(own)
    user.await_ready("own")
    user.kubectl("delete", "pod", "own")

    # Its kubelet uses its own API server, so a Ready node shows that this reaches etcd.
    assert user.nodes("-l", "node-role.kubernetes.io/api-server") == [api]
    keys = machines.run(api, "ls", "/etc/kubernetes/pki").split()
    assert "sa.key" in keys
    assert "signer.key" not in keys
    assert not {"etcd", "kube-scheduler"} & set(
        machines.run(api, "ls", "/opt/kubewright/bin").split()
    )
    address = json.loads(stored(aws, "control-plane.json"))["withoutEtcd"][api]
    assert address in user.kubectl("get", "endpointslice", "kubernetes")
    # A certificate without the load balancer's name is replaced, as after a new load balancer.
    served, other = (f"/etc/kubernetes/pki/{name}.crt" for name in ("apiserver", "kubelet-server"))
    name = json.loads(stored(aws, "control-plane.json"))["loadBalancer"]
    assert name in dns_names(machines.run(api, "cat", served))
    machines.run(api, "cp", other, served)
    eventually(lambda: name in dns_names(machines.run(api, "cat", served)), timeout=120)
    known = "/var/lib/kubewright-api-servers.json"
    eventually(lambda: address in machines.run(pooled, "cat", known))

    (warmed,) = eventually(lambda: world.instances("nodes", "stopped"), timeout=300)
    assert warmed not in user.nodes()
    listed = json.loads(user.kubewright("get", "instances", NAME, "-ojson").stdout)
    assert {each["name"] for each in listed if each["warmed"]} == {warmed}
    assert {each["role"] for each in listed} == {"ControlPlane", "APIServer", "Node"}
    user.assert_plan_is_empty(NAME, [KARPENTER])
    eventually(lambda: warmed not in machines.running)
    world.publishers.asked.clear()
    scaling = aws.client("autoscaling", REGION)
    scaling.set_desired_capacity(AutoScalingGroupName=f"nodes.{NAME}", DesiredCapacity=2)
    eventually(lambda: warmed in user.nodes(), timeout=300)
    user.kubewright(*VALIDATE)
    placed = pod("placed", image=BUSYBOX)
    placed["spec"]["nodeName"] = warmed
    user.create(placed)
    user.await_ready("placed")
    assert world.publishers.asked == set()
    user.kubectl("delete", "pod", "placed")
    (state,) = scaling.describe_auto_scaling_instances(InstanceIds=[warmed])["AutoScalingInstances"]
    assert state["LifecycleState"] == "InService"

    old = set(user.nodes())
    spec(sysctlParameters=["net.ipv4.tcp_keepalive_time=700"])
    user.kubewright("apply", "-f", "c.yaml", "--yes")
    user.kubewright(*VALIDATE)
    assert old & set(user.nodes()) == {main}
    assert len(user.nodes()) == len(old)
    world.assert_a_pod_resolves_a_service()
    finish(world, before, KARPENTER)


def test_nodes_and_pods_have_only_ipv6(world):  # noqa: F811
    user, machines, before = world.user, world.machines, counts(world.aws, REGION)
    types = ("Private", "DualStack", "Utility")
    subnets = [
        {"name": kind.lower(), "zone": ZONE, "type": kind, "ipv6CIDR": f"/64#{number}"}
        for number, kind in enumerate(types)
    ]
    write(COMMON | {"nonMasqueradeCIDR": "::/0", "subnets": subnets}, nodes={"minSize": 2})
    start(world)
    for node in user.get("nodes"):
        inner = [e["address"] for e in node["status"]["addresses"] if e["type"] == "InternalIP"]
        assert [ip_address(each).version for each in inner] == [6]
        assert ip_network(node["spec"]["podCIDR"]).prefixlen == 80
    workers = world.instances("nodes")
    for name in workers:
        assert machines.run(name, "ip", "-4", "route", "show", "default") == ""
        placed = pod(name, image=BUSYBOX)
        placed["spec"]["nodeName"] = name
        user.create(placed)
    for name in workers:
        user.await_ready(name)
    (other,) = (each["ip"] for each in user.get("pod", workers[1])["status"]["podIPs"])
    assert ip_address(other).version == 6
    assert " 0% packet loss" in user.shell(workers[0], f"ping -c 3 {other}")
    world.assert_a_pod_resolves_a_service("fd00:5e4f:ce::1")
    finish(world, before, IPV6)
