"""The resources under Terraform, on a cloud that builds nothing."""

import json

import pytest

from kubewright.store.state import open_state
from tests.e2e.terraform import Module, cluster
from tests.provider.kops.modules import (
    CLUSTER,
    GROUPS,
    SKIPS,
    UPDATER,
    actions,
    forget,
    on_aws,
    required,
    state,
    write,
)

pytestmark = pytest.mark.binaries
NODES = "kops_instance_group.nodes"
CONNECTION = ("host", "cluster_ca_certificate", "exec", "kubeconfig")
NO_APPLY = {"apply": {"skip": True}}


def record():
    return open_state().cluster("demo").read()


def test_revisions_count_changes_and_carry_them_to_the_updater(module, user):
    write(module, {"kubernetes_version": "stable"}).apply()
    before = state(module)
    assert {address: (each["id"], each["revision"]) for address, each in before.items()} == {
        CLUSTER: ("demo", 1),
        UPDATER: ("demo", 1),
        "kops_instance_group.main": ("demo/main", 1),
        NODES: ("demo/nodes", 1),
    }
    module.assert_plan_is_empty()

    groups = GROUPS | {"nodes": {"role": "Node", "max_size": 2}}
    _, changes = write(module, {"kubernetes_version": "stable"}, groups).plan()
    assert all(changes[UPDATER]["after"][name] == before[UPDATER][name] for name in CONNECTION)
    module.run("apply", "plan")
    assert [state(module)[each]["revision"] for each in (CLUSTER, NODES, UPDATER)] == [1, 2, 2]
    assert record().applied[2]["spec"] == {"role": "Node", "maxSize": 2}

    user.kubewright("edit", "ig", "nodes", "--name=demo", "--set=spec.kubelet.maxPods=7")
    assert actions(module) == {NODES: "update", UPDATER: "update"}
    module.run("apply", "plan")
    assert "kubelet" not in record().applied[2]["spec"]

    renamed = GROUPS | {"nodes": {"role": "Node", "name": "web"}}
    write(module, {"kubernetes_version": "stable"}, renamed)
    assert actions(module) == {NODES: "delete create", UPDATER: "update"}
    module.run("apply", "plan")
    assert [each["metadata"]["name"] for each in record().applied] == ["demo", "main", "web"]
    module.assert_plan_is_empty()
    module.destroy()
    assert open_state().names() == []


def test_keepers_that_hold_ids_are_warned_of_and_made_up_for(module):
    ids = {"keepers": {name: f"${{kops_instance_group.{name}.id}}" for name in GROUPS}}
    write(module, updater=ids).apply()
    text = write(module, {"kubelet": {"max_pods": 9}}, updater=ids).apply()
    assert "main, nodes: each holds an id" in text
    assert "Use `.revision`" in text
    text, changes = module.plan()
    assert changes[UPDATER]["before"]["pending_changes"][0] == "update Cluster demo"
    module.run("apply", "plan")
    assert record().applied[0]["spec"]["kubelet"] == {"maxPods": 9}
    module.assert_plan_is_empty()


def test_import_and_the_data_sources_give_what_is_stored(module):
    given = on_aws(labels={"team": "web"}, kubelet={"anonymous_auth": {"value": False}})
    given["admin_ssh_key"] = given["admin_ssh_key"].strip()
    groups = {"main": {"role": "ControlPlane"}, "nodes": {"role": "Node", "subnets": ["a"]}}
    later = {"depends_on": [UPDATER]}
    data = {
        "kops_cluster": {"demo": {"name": "demo", **later}},
        "kops_instance_group": {"nodes": {"cluster_name": "demo", "name": "nodes", **later}},
        "kops_cluster_status": {"demo": {"cluster_name": "demo", **later}},
        "kops_kube_config": {"demo": {"cluster_name": f"${{{CLUSTER}.id}}"}},
    }
    assert "has not been built yet" in write(module, given, groups, NO_APPLY, data=data).apply()
    found = state(module)
    assert found["data.kops_cluster.demo"]["subnet"][0]["provider_id"] == "subnet-0123abcd"
    assert found["data.kops_cluster.demo"]["config_base"] == found[CLUSTER]["config_base"]
    assert found["data.kops_instance_group.nodes"]["subnets"] == ["a"]
    assert found["data.kops_cluster_status.demo"]["exists"] is False
    module.assert_plan_is_empty()

    forget(module)
    write(module, given, groups, NO_APPLY)
    module.run("import", CLUSTER, "demo")
    for name in groups:
        module.run("import", f"kops_instance_group.{name}", f"demo/{name}")
    assert actions(module) == {UPDATER: "create"}


def test_the_earlier_release_upgrades_to_the_later_and_on_to_our_own(module):
    write(module, {"kubernetes_version": "stable"}, release="1.23.5").apply()
    before = record()
    assert actions(write(module, {"kubernetes_version": "stable"})) == {UPDATER: "update"}
    module.run("apply", "plan")

    kept = {"lifecycle": {"destroy": False}}
    removed = [{"from": address, **kept} for address in state(module)]
    moved = {"to": "kubewright_cluster.demo", "id": "demo"}
    module.write({"demo": cluster()}, required(), removed=removed, **{"import": moved})
    assert "0 added, 0 changed, 0 destroyed" in module.apply()
    assert (record().id, record().generation) == (before.id, before.generation)
    module.assert_plan_is_empty()


def test_add_ons_become_a_service(module):
    text = "{apiVersion: v1, kind: Namespace, metadata: {name: web}}\n"
    write(module, {"cluster_addons": [text]}).apply()
    assert "cluster-addons" in record().status.service_digests
    module.assert_plan_is_empty()
    scheduler = "kind: KubeSchedulerConfiguration\n"
    assert "cluster_addons[0]: is a Kube" in write(module, {"cluster_addons": [scheduler]}).apply(
        code=1
    )


@pytest.mark.parametrize(
    ("command", "blocks", "message"),
    [
        (
            "plan",
            {"cluster": {"kubernetes_version": "1.19.12"}},
            "kubernetes_version: Kubernetes '1.19.12' is not supported on local. Use one of",
        ),
        (
            "validate",
            {"provider": {"kops": {"state_store": "my-bucket"}}},
            "has no scheme. Did you mean s3://my-bucket?",
        ),
        (
            "validate",
            {"cluster": on_aws(isolate_masters=True)},
            "isolate_masters: cannot be set",
        ),
        ("validate", {"cluster": {"docker": {"version": "1"}}}, 'named "docker"'),
        (
            "validate",
            {"updater": {"apply": {"lifecycle_overrides": {"IAMRole": "Ignore"}}}},
            "apply[0].lifecycle_overrides: is not supported",
        ),
        ("plan", {"provider": {"kops": {"mock": True}}}, "mock: cannot be true"),
        (
            "plan",
            {
                "cluster": on_aws(),
                "groups": {"a": {"role": "Node", "subnets": ["subnet-0123abcd"]}},
            },
            "subnets[0]: subnet-0123abcd is the cloud's id of the subnet a. Use a subnet's name",
        ),
    ],
)
def test_a_stumble_is_named_before_anything_is_stored(module, command, blocks, message):
    assert message in write(module, **blocks).run(command, code=1)
    assert open_state().names() == []


def test_the_plan_warns_of_a_taken_name_and_not_of_a_single_node(module, user):
    assert "has no workers" not in write(module, groups={"main": GROUPS["main"]}).run("plan")
    module.apply()
    other = write(Module(user, "terraform", "other"))
    assert "Cluster demo already exists" in other.run("plan")
    assert "terraform import ADDRESS demo" in other.apply(code=1)


def test_a_cluster_that_kops_built_is_not_touched(module, user):
    directory = user.home / "store/demo"
    directory.mkdir(parents=True)
    (directory / "config").write_text("kind: Cluster\n")
    write(module, updater=SKIPS, provider={"kops": {"state_store": f"file://{directory.parent}"}})
    reason = "does not take over a running cluster that kOps built"
    assert reason in module.run("plan", code=1)
    assert reason in module.run("import", CLUSTER, "demo", code=1)

    theirs = {"id": "demo", "name": "demo", "revision": 7, "kubelet": [{"max_pods": 0}]}
    resource = {"mode": "managed", "type": "kops_cluster", "name": "demo"}
    resource["provider"] = 'provider["terraform.local/kubewright/kops"]'
    resource["instances"] = [{"schema_version": 4, "attributes": theirs}]
    old = {"version": 4, "serial": 1, "lineage": "a", "resources": [resource]}
    (module.directory / "terraform.tfstate").write_text(json.dumps(old))
    assert reason in module.run("plan", code=1)
    assert reason in module.destroy("-refresh=false", code=1)
    assert [each.name for each in directory.iterdir()] == ["config"]


def test_the_arguments_of_that_providers_examples_and_tests_are_valid(module):
    zone, members = "us-east-1a", [{"name": "main", "instance_group": "main"}]
    bastion = {"bastion_public_name": "bastion.example.com"}
    bastion["load_balancer"] = {"additional_security_groups": ["sg-0"]}
    given = on_aws(
        kubernetes_version="stable",
        dns_zone="example.com",
        cluster_addons=["kind: KubeSchedulerConfiguration\n"],
        api={"dns": {}},
        authorization={"rbac": {}},
        iam={"allow_container_registry": True, "legacy": False},
        external_policies=[{"key": "node", "value": ["arn:aws:iam::123456789000:policy/a"]}],
        networking={"calico": {}},
        topology={"masters": "private", "nodes": "private", "dns": {"type": "Private"}}
        | {"bastion": bastion},
        subnet=[
            {"name": kind, "type": kind, "provider_id": f"subnet-{i}", "zone": zone}
            for i, kind in enumerate(("Private", "Utility"))
        ],
        etcd_cluster=[{"name": name, "member": members} for name in ("main", "events")],
        kubelet={"anonymous_auth": {"value": False}},
    )
    size = {"min_size": 1, "max_size": 1, "machine_type": "t3.medium", "subnets": ["Private"]}
    groups = {role.lower(): {"role": role, **size} for role in ("Master", "Node", "Bastion")}
    roll = {"skip": False, "fail_on_drain_error": True, "fail_on_validate": True}
    aws = {"profile": "a", "region": "us-east-1", "assume_role": {"role_arn": "arn"}}
    provider = {"state_store": "file://./store/", "mock": True, "feature_flags": ["ClusterAddons"]}
    provider |= {"aws": aws, "klog": {"verbosity": {"value": 2}}}
    used = "server kube_user kube_password client_cert client_key ca_cert ca_certs"
    write(
        module,
        given,
        groups,
        {"rolling_update": roll | {"validate_count": 1}, **NO_APPLY},
        provider={"kops": provider},
        data={"kops_kube_config": {"a": {"cluster_name": f"${{{CLUSTER}.id}}"}}},
        locals={name: f"${{data.kops_kube_config.a.{name}}}" for name in used.split()},
    )
    assert module.diagnostics("validate") == []
