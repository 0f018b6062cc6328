"""What `validate` and `plan` say before anything is written."""

import pytest

from tests.e2e.terraform import GROUPS, Module, both_binaries, cluster

pytestmark = pytest.mark.binaries

LATER = {"terraform_data": {"later": {"input": 2}}}
UNKNOWN = "${terraform_data.later.output}"


def details(module, command="plan", severity="error"):
    found = module.diagnostics(command)
    return [" ".join(each["detail"].split()) for each in found if each["severity"] == severity]


@both_binaries
def test_every_problem_comes_at_once_with_its_path_even_among_unknowns(user, binary):
    nodes = {"role": "Node", "min_size": 3, "max_size": 2, "taints": [UNKNOWN, "x y"]}
    more = {"role": "Node", "min_size": UNKNOWN, "kubelet": {"max_pods": 1.5, "cgroup_root": "/"}}
    groups = GROUPS | {"nodes": nodes, "more": more}
    config = cluster("Demo", kubernetes_version=1.30, instance_groups=groups)
    module = Module(user, binary).write({"demo": config}, resource=LATER)
    found = dict(detail.split(": ", 1) for detail in details(module, "validate"))
    assert set(found) == {
        "name",
        "kubernetes_version",
        'instance_groups["nodes"].min_size',
        'instance_groups["nodes"].taints[1]',
        'instance_groups["more"].kubelet.max_pods',
        'instance_groups["more"].kubelet.cgroup_root',
    }
    assert 'quote it: "1.30"' in found["kubernetes_version"]
    assert (
        "Lower min_size to 2, or raise max_size to 3." in found['instance_groups["nodes"].min_size']
    )
    assert all(each["range"]["filename"] == "main.tf.json" for each in module.diagnostics())


def test_the_clouds_own_rules_apply_at_plan_time_among_unknowns(module):
    assets = [{"path": "/proc/x", "content": UNKNOWN}, {"path": "/proc/y", "content": ""}]
    module.write({"demo": cluster(file_assets=assets)}, resource=LATER)
    assert [detail.partition(":")[0] for detail in details(module)] == [
        "file_assets[0].path",
        "file_assets[1].path",
    ]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "name: is required"),
        (cluster(instance_groups={}), 'no control plane. Add an instance group with role = "Con'),
        (cluster(timeouts={"create": "5"}), "timeouts.create: '5' is not a duration"),
        (cluster(manifest_path="c.yaml"), "cloud_provider cannot be set beside manifest_path"),
        ({"manifest_path": "c.yaml"}, "c.yaml: cannot be read"),
        ({"manifest_path": "-"}, "./-: cannot be read"),
        (cluster(instance_groups=GROUPS | {"a": None}), 'instance_groups["a"]: is null'),
        (cluster(cloud_labels={"a": None}), 'cloud_labels["a"]: has no value'),
    ],
)
def test_bad_input_is_explained_and_stores_nothing(module, home, config, message):
    assert message in module.write({"demo": config}).apply(code=1)
    assert not (home / ".local").exists()


def test_a_store_without_a_scheme_gets_the_command_lines_hint(module):
    module.write({"demo": cluster()}, provider={"kubewright": {"state_store": "my-bucket"}})
    assert "Did you mean s3://my-bucket?" in module.run("plan", code=1)


def test_a_warning_of_the_spec_is_one_of_the_plan(module):
    module.write({"demo": cluster(kube_api_server={"audit_policy_file": "/audit.yaml"})})
    (warning,) = details(module, severity="warning")
    assert warning.startswith("kube_api_server.audit_policy_file: no file asset puts /audit.yaml")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"name": "other"}, "name: cannot change from demo to other: that needs a new cluster"),
        ({"pod_cidr": "10.4.0.0/16"}, "pod_cidr: cannot change from 100.96.0.0/11 to 10.4.0.0/16"),
        ({"kubernetes_version": "1.33"}, "Kubernetes cannot be downgraded"),
    ],
)
def test_an_edit_that_needs_a_new_cluster_is_an_error_even_among_unknowns(module, edit, message):
    module.write({"demo": cluster()}).apply()
    for more in ({}, {"kubelet": {"max_pods": UNKNOWN}}):
        text = module.write({"demo": cluster(**edit, **more)}, resource=LATER).run("plan", code=1)
        assert message in text
        assert "must be replaced" not in text
