"""Attributes that hold objects: misspelt names, types as users write them, and secrets."""

import json
import re

import pytest

from kubewright.provider.cluster_schema import SCHEMA
from kubewright.provider.install import RELEASES
from kubewright.provider.kops.names import FORK
from kubewright.provider.kops.provider import Kops
from kubewright.provider.protocol.schema import object_in
from kubewright.store.state import open_state
from tests.e2e.terraform import GROUPS, Module, both_binaries, cluster
from tests.promises.first_release import first_release
from tests.provider.test_validation import UNKNOWN, details

ADDRESS = "kubewright_cluster.demo"
# Maps and sets of typed variables, numbers as strings, and explicit nulls.
TYPED = """
variable "groups" {
  type    = map(object({
    role = string, min_size = optional(string), taints = optional(set(string))
  }))
  default = {
    main  = { role = "master" }
    nodes = { role = "Node", min_size = 2, taints = ["a=b:NoSchedule"] }
  }
}
variable "token" {
  default   = "CANARY"
  sensitive = true
}
resource "kubewright_cluster" "demo" {
  name            = "demo"
  cloud_provider  = "local"
  instance_groups = var.groups
  kubelet         = { max_pods = "50", fail_swap_on = "false", log_level = null }
  rolling_update  = { max_surge = 1 }
  file_assets     = [{ path = "/srv/token", content = "hunter2" }]
  containerd      = { registry_mirrors = { "a.example.com" = ["https://b.example.com"] } }
}
"""


@pytest.mark.binaries
@both_binaries
def test_a_misspelt_name_or_a_wrong_type_at_any_depth_fails_validate(user, binary):
    nodes = {"role": "Node", "min_sze": 2, "maxSize": 3, "node_lables": None, "max_pods": 1}
    nodes |= {"kubelet": {"max_pod": UNKNOWN, "log_level": "high"}, "taints": "a=b:NoSchedule"}
    helm = {"chart": "./web", "value": "token: CANARY", "namspace": "web"}
    config = cluster(
        "Demo",
        instance_groups=GROUPS | {"nodes": nodes, "more": {"rol": "Node"}},
        services={"web": {"helm": helm}, "db": {"helm": {"chart": "./db", "values": {"a": 1}}}},
        file_assets=[{"path": "/srv/a", "content": "", "mod": "0644"}],
    )
    later = {"terraform_data": {"later": {"input": 2}}}
    module = Module(user, binary).write({"demo": config}, resource=later)
    found = dict(detail.split(": ", 1) for detail in details(module, "validate"))
    assert found.pop("name")
    unknown, group = "is not a known attribute.", 'instance_groups["nodes"]'
    assert found == {
        f"{group}.min_sze": f"{unknown} Did you mean min_size?",
        f"{group}.maxSize": f"{unknown} Did you mean max_size?",
        f"{group}.node_lables": f"{unknown} Did you mean node_labels?",
        f"{group}.max_pods": f"{unknown} It belongs inside kubelet.",
        f"{group}.kubelet.max_pod": f"{unknown} Did you mean max_pods?",
        f"{group}.kubelet.log_level": "must be a number, not a string. Write it like 2.",
        f"{group}.taints": "must be a list, not a string. Write it like [first, second].",
        'instance_groups["more"].rol': f"{unknown} Did you mean role?",
        'services["web"].helm.value': f"{unknown} Did you mean values?",
        'services["web"].helm.namspace': f"{unknown} Did you mean namespace?",
        'services["db"].helm.values': "must be a string, not an object. "
        "For YAML, wrap it in yamlencode().",
        "file_assets[0].mod": f"{unknown} Did you mean mode?",
    }


@pytest.mark.binaries
@both_binaries
def test_typed_values_survive_a_refresh_an_edit_and_an_import(user, binary):
    module = Module(user, binary).write_hcl(TYPED)
    module.apply()
    spec, _, nodes = (each["spec"] for each in open_state().cluster("demo").read().documents)
    assert spec["kubelet"] == {"maxPods": 50, "failSwapOn": False}
    assert nodes == {"role": "Node", "minSize": 2, "taints": ["a=b:NoSchedule"]}
    module.assert_plan_is_empty()

    user.kubewright("edit", "cluster", "demo", "--set=spec.kubelet.maxPods=7")
    text = module.apply()
    assert 'max_pods = 7 -> "50"' in text
    assert "log_level" not in text

    module.run("state", "rm", ADDRESS)
    module.run("import", ADDRESS, "demo")
    assert "hunter2" not in json.dumps(module.state())
    module.assert_plan_is_empty()

    # An unknown value that turns out to change nothing, while the state has other types.
    later = 'resource "terraform_data" "later" { input = "50" }\n'
    module.write_hcl(later + TYPED.replace('"50"', "terraform_data.later.output")).apply()
    assert open_state().cluster("demo").read().documents[0]["spec"] == spec
    module.assert_plan_is_empty()


def assert_only_sensitivity_changes(module):
    """Terraform plans an update whenever its own list of sensitive paths changes."""
    record = open_state().cluster("demo").read()
    change = module.plan()[1][ADDRESS]
    assert change["before"] == change["after"]
    module.run("apply", "plan")
    assert open_state().cluster("demo").read().serial == record.serial
    module.assert_plan_is_empty()


@pytest.mark.binaries
@both_binaries
def test_a_state_that_the_first_release_wrote_from_typed_values_changes_no_value(user, binary):
    wrapper = user.home / "bin/kubewright"
    current, root = wrapper.read_text(), user.home / "first"
    first_release(root, "tests/fakes")
    wrapper.write_text(re.sub(r"PYTHONPATH=\S+", f"PYTHONPATH={root}/src:{root}", current))
    module = Module(user, binary).write_hcl(TYPED)
    module.apply()
    assert "redacted" not in module.state()

    wrapper.write_text(current)
    assert_only_sensitivity_changes(module)
    assert "redacted" in module.state()


@pytest.mark.binaries
def test_ignore_changes_reaches_into_a_group(module, user):
    ignored = "instance_groups.nodes.min_size, instance_groups.more.min_size"
    rule = f"lifecycle {{ ignore_changes = [{ignored}] }}"
    module.write_hcl(f"""
resource "kubewright_cluster" "demo" {{
  name            = "demo"
  cloud_provider  = "local"
  instance_groups = {{
    main  = {{ role = "ControlPlane" }}
    nodes = {{ role = "Node", min_size = 1 }}
    more  = {{ role = "Node", min_size = 1 }}
  }}
  {rule}
}}
""").apply()
    user.kubewright("edit", "ig", "nodes", "--name=demo", "--set=spec.minSize=3")
    assert_only_sensitivity_changes(module)
    user.kubewright("edit", "ig", "more", "--name=demo", "--set=spec.minSize=3")
    assert_only_sensitivity_changes(module)
    groups = module.state()["instance_groups"]
    assert (groups["nodes"]["min_size"], groups["more"]["min_size"]) == (3, 3)


@pytest.mark.binaries
@both_binaries
def test_a_plan_shows_the_diff_beside_a_secret_and_never_the_secret(user, binary):
    def config(secret, size):
        hook = {"name": "a.service", "manifest": f"ExecStart=/bin/echo {secret}"}
        container = {"image": "a", "command": [secret], "environment": {"TOKEN": secret}}
        nodes = {"role": "Node", "min_size": size, "subnets": [UNKNOWN]}
        nodes["additional_user_data"] = [
            {"name": "a.sh", "type": "text/x-shellscript", "content": secret}
        ]
        mirrors = {"docker.io": [f"https://me:{secret}@mirror.example.com"]}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": secret}}
        return cluster(
            cloud_provider="aws",
            subnets=[{"name": "a", "zone": "us-east-1a", "type": "Public"}],
            instance_groups=GROUPS | {"nodes": nodes},
            hooks=[hook, {"exec_container": container}],
            file_assets=[{"path": "/srv/a", "content": secret}],
            containerd={"config_additions": {"debug.address": secret}, "registry_mirrors": mirrors},
            services={
                "web": {"manifests": ["web.yaml", json.dumps(namespace)]},
                "db": {"helm": {"chart": "./db", "values": f"a: {secret}"}},
                "base": {
                    "kustomize": f"https://{secret}@example.com/base",
                    "patches": [{"patch": f"a: {secret}"}],
                },
            },
        )

    later = {"terraform_data": {"later": {"input": "a"}}}
    size = {"size": {"value": f"${{{ADDRESS}.redacted.instance_groups.nodes.min_size}}"}}
    module = Module(user, binary)
    text = module.write({"demo": config("canary", 2)}, resource=later, output=size).run("plan")
    assert "canary" not in text
    for shown in (
        "min_size = 2",
        "web.yaml",
        '"TOKEN" = "(hidden)"',
        "(hidden)@mirror",
        "size = 2",
    ):
        assert shown in text


def sensitive_names(kind):
    for name, attribute in kind.attributes.items():
        if inner := object_in(attribute.type):
            yield from (f"{name}.{each}" for each in sensitive_names(inner))
        elif attribute.sensitive:
            yield name


@pytest.mark.parametrize("release", [release for name, release in RELEASES if name == "kops"])
def test_the_kops_provider_marks_every_field_that_a_plan_hides(release):
    resources = Kops(release).resources
    shared = {"file_assets.content", "hooks.manifest"}
    shared |= {"hooks.exec_container.command", "hooks.exec_container.environment"}
    additions = "config_additions.value" if release == FORK else "config_additions"
    containerd = {additions, "config_override", "registry_mirrors.value"}
    found = {name: set(sensitive_names(each.schema)) for name, each in resources.items()}
    assert found["kops_cluster"] >= shared | {f"containerd.{name}" for name in containerd}
    assert found["kops_instance_group"] >= shared | {"additional_user_data.content"}


def test_every_attribute_that_holds_an_object_is_dynamic():
    static = [
        name
        for name, each in SCHEMA.attributes.items()
        if object_in(each.type) and "optional" in each.use and not (each.dynamic or each.block)
    ]
    assert static == []
