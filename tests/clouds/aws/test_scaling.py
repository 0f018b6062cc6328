"""Karpenter's groups, warm pools and API servers, through their life in moto."""

import json

import pytest

from kubewright.node.agent import join_server
from kubewright.node.agent.platform import JoinRefused
from tests.addons.settings import EVERYTHING
from tests.clouds.aws.account import (
    APPLY,
    NAME,
    age_instances,
    assert_settled,
    changes,
    counts,
    holdings,
    named,
    tags,
    write,
)
from tests.clouds.aws.test_agent import on, proof  # noqa: F401
from tests.fakes import karpenter

pytestmark = pytest.mark.slow
ON = {"karpenter": {"enabled": True}}
POOL = {"manager": "Karpenter"}
WARM = {"minSize": 1, "maxSize": 3, "warmPool": {}}
EDIT = {"sysctlParameters": ["net.ipv4.tcp_keepalive_time=700"]}


def apply_and_roll(kw):
    kw(APPLY)
    kw(f"rolling-update cluster {NAME} --cloudonly --yes")


def launch(aws):
    found = karpenter.stored_objects(aws)
    return karpenter.launch(aws, found["NodePool", "pool"], found["EC2NodeClass", "pool"])


def listed(kw, group):
    found = json.loads(kw(f"get instances {NAME} -o json"))
    return {each["name"]: each for each in found if each["group"] == group}


def test_karpenters_instances_are_listed_rolled_and_deleted(aws, kw, quick_clock):
    before = counts(aws)
    write(ON, pool=POOL, key=True)
    kw(APPLY)
    assert len(holdings(aws)["Groups"]) == len(holdings(aws)["Queues"]) == 2
    assert (
        "ssh_authorized_keys"
        in karpenter.stored_objects(aws)["EC2NodeClass", "pool"]["spec"]["userData"]
    )
    old = {launch(aws), launch(aws)}
    assert listed(kw, "pool").keys() == old
    # Neither their number nor Karpenter's launch templates are ours to change.
    assert_settled(kw)
    assert "Karpenter is experimental" in kw.run("apply -f c.yaml").err

    write(ON, pool=POOL | EDIT, key=True)
    assert (
        "replaces 2 machines" in changes(kw, "apply -f c.yaml")["replace Machines pool"]["effect"]
    )
    age_instances(aws)
    apply_and_roll(kw)
    assert listed(kw, "pool") == {}
    new = launch(aws)
    assert listed(kw, "pool")[new]["upToDate"]
    assert_settled(kw)
    kw(f"delete cluster {NAME} --yes")
    assert counts(aws) == before


def test_karpenter_goes_only_after_its_groups(aws, kw):
    write(ON, pool=POOL)
    kw(APPLY)
    launch(aws)
    for edit, words in (
        ({"pool": {}}, "cannot change from Karpenter to CloudGroup"),
        ({"pool": POOL | {"minSize": 1}}, "either static or dynamic"),
    ):
        write(ON, **edit)
        assert words in kw.refuses(APPLY)
    write()
    assert "must stay on until Karpenter has removed the group pool" in kw.refuses(APPLY)
    write(ON)
    apply_and_roll(kw)
    assert listed(kw, "pool") == {}
    write()
    kw(APPLY)
    assert len(holdings(aws)["Queues"]) == 1
    assert_settled(kw)


def test_a_static_pool_that_lacks_machines_fails_validation(aws, kw, quick_clock):
    write(ON, pool=POOL | {"minSize": 2})
    kw(APPLY)
    launch(aws)
    assert "Karpenter has launched 1 of pool's 2 machines" in str(
        kw.run(f"validate cluster {NAME}")
    )


def test_warmed_instances_are_no_machines_and_are_replaced_first(aws, kw):
    pool = {"warmPool": {"enableLifecycleHook": False}}
    write(nodes=WARM | pool)
    kw(APPLY)
    found = listed(kw, "nodes")
    warmed = {name for name, each in found.items() if each["warmed"]}
    assert (len(found), len(warmed)) == (3, 2)
    assert_settled(kw)
    kw(APPLY)
    assert not any(each["running"] for each in listed(kw, "nodes").values() if each["warmed"])

    write(nodes=WARM | pool | EDIT)
    assert "replace WarmedMachines nodes" in changes(kw, "apply -f c.yaml")
    age_instances(aws)
    apply_and_roll(kw)
    now = listed(kw, "nodes")
    assert now.keys().isdisjoint(found)
    assert all(each["upToDate"] for each in now.values())
    assert_settled(kw)


@pytest.mark.parametrize(
    "pool", [{"maxSize": 0}, {"minSize": 1, "maxSize": 2}, {"lifecycleHookTimeout": 900}, None]
)
def test_a_warm_pool_is_changed_and_removed(aws, kw, pool):
    write(nodes=WARM | {"warmPool": {"maxSize": 3}})
    kw(APPLY)
    write(nodes=WARM | {"warmPool": pool})
    assert {each["kind"] for each in changes(kw, "apply -f c.yaml").values()} >= {"WarmPool"}
    kw(APPLY)
    assert_settled(kw)
    scaling, at = aws.client("autoscaling"), {"AutoScalingGroupName": f"nodes.{NAME}"}
    hooks = {
        each["LifecycleHookName"]
        for each in scaling.describe_lifecycle_hooks(**at)["LifecycleHooks"]
    }
    assert ("kops-warmpool" in hooks) == (pool not in (None, {"maxSize": 0}))


def test_an_older_control_plane_is_replaced_before_it_gets_api_servers(aws, kw):
    write()
    kw(APPLY)
    write(api={"role": "APIServer"})
    assert "replace Machines main" in changes(kw, "apply -f c.yaml")
    age_instances(aws)
    apply_and_roll(kw)
    assert listed(kw, "api").keys() | listed(kw, "main").keys() <= set(aws.targets())
    assert [each["role"] for each in listed(kw, "api").values()] == ["APIServer"]
    write()
    assert "replace Machines main" not in changes(kw, "apply -f c.yaml")
    apply_and_roll(kw)
    assert_settled(kw)


def test_only_an_api_servers_own_role_gets_its_keys(aws, kw, on):  # noqa: F811
    write(api={"role": "APIServer"})
    kw(APPLY)
    main, api, worker = (
        named(aws, "Instances", f"{start}.{NAME}")
        for start in ("main.masters", "api.apiservers", "nodes")
    )
    server = on(main)

    def ask(respond, instance, role):
        made = proof(aws, server, role, instance["InstanceId"])
        return respond(server, made, instance["PrivateIpAddress"], None)

    files = {
        path.rpartition("pki/")[2] for path in ask(join_server.admit, api, "apiservers")["files"]
    }
    assert {"sa.key", "encryption.json", "apiserver-etcd-client.key"} < files
    assert not {"signer.key", "etcd/peer.key", "agent.key"} & files
    taken = [{"Key": "kubewright/config", "Value": tags(api)["kubewright/config"]}]
    aws.client("ec2").create_tags(Resources=[worker["InstanceId"]], Tags=taken)
    for respond in (join_server.admit, join_server.warm):
        with pytest.raises(JoinRefused, match="does not have the identity"):
            ask(respond, worker, "nodes")


@pytest.mark.parametrize(
    ("cluster", "nodes", "words"),
    [
        ({}, POOL, "Set karpenter.enabled"),
        (ON, POOL | {"maxPrice": "0.1"}, "set mixedInstancesPolicy.onDemandAboveBase to 0"),
        (ON, POOL | {"tenancy": "dedicated"}, "a setting that Karpenter does not have"),
        (ON, POOL | {"nodeLabels": {"karpenter.sh/a": "b"}}, "is Karpenter's to set"),
        (ON | {"networking": {"amazonvpc": {}}}, POOL, "machineType: is required where"),
        ({"karpenter": {"featureGates": "Drift=true"}}, {}, "has no feature gate Drift"),
        ({"warmPool": {}}, {"maxPrice": "0.1"}, "`warmPool: {maxSize: 0}`"),
        ({}, {"warmPool": {"minSize": 3, "maxSize": 2}}, "more than its maxSize"),
        ({}, {"containerd": {"nvidiaGPU": {"enabled": True}}}, "t3.medium has no NVIDIA GPU"),
        (
            {"containerd": {"nvidiaGPU": {"enabled": True}}},
            {"mixedInstancesPolicy": {"instances": ["g4dn.xlarge", "m5.large"]}},
            "mixes types with and without an NVIDIA GPU",
        ),
    ],
)
def test_a_mistake_is_refused_before_anything_is_made(aws, kw, cluster, nodes, words):
    before = counts(aws)
    write(cluster, nodes=nodes)
    assert words in kw.refuses(APPLY)
    assert counts(aws) == before


def test_every_add_ons_permissions_fit_in_the_control_plane_role_beside_karpenters(aws, kw):
    name, waf = "n" * 51 + ".example.com", {"enableWAF": True, "enableWAFv2": True}
    aws.add_zone("example.com")
    spec = EVERYTHING | {"networking": {"cilium": {"ipam": "eni"}}, "dnsZone": "example.com"}
    spec["awsLoadBalancerController"] = {"enabled": True, "enableShield": True} | waf
    del spec["podIdentityWebhook"]
    write(spec, name=name, pool=POOL | {"machineType": "m5.large"})
    kw(APPLY)
    iam = aws.client("iam")
    (role,) = (e["RoleName"] for e in iam.list_roles()["Roles"] if "masters" in e["RoleName"])
    policies = [
        iam.get_role_policy(RoleName=role, PolicyName=each)["PolicyDocument"]
        for each in iam.list_role_policies(RoleName=role)["PolicyNames"]
    ]
    text = json.dumps(policies, separators=(",", ":"))
    assert "ec2:CreateFleet" in text
    assert len(text) <= 10240
