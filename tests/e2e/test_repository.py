"""Whole repositories, applied as they are."""

import shutil

import pytest

from tests.e2e.terraform import Module, cluster, configure_mirrors
from tests.e2e.users import EXAMPLES, user_at
from tests.spec.samples import SHARED, needs_shared

pytestmark = pytest.mark.binaries


@pytest.fixture
def user(tmp_path):
    with user_at(tmp_path) as user:
        yield user


@needs_shared
def test_the_shared_example(user):
    apply = ("apply", "-f", SHARED / "examples/environments.yaml", "--env", "ops")
    user.kubewright(*apply, "--yes")
    assert user.nodes() == ["control-plane-1", "nodes-1"]
    assert user.get("greeting", "-n=hello", "morning")["spec"] == {"text": "good morning"}
    user.kubewright(*apply, "--detailed-exitcode")


def test_a_new_repository_applies_in_local_and_terraform_takes_it_over(user):
    user.kubewright("init", "Our Shop", "--cloud=local", "--terraform")
    user.kubewright("apply", "-f", "Our Shop/cluster.yaml", "--env=local", "--yes")
    page = user.kubectl("exec", "-n=hello", "deploy/hello", "--", "wget", "-qO-", "hello")
    assert page == "Hello from our-shop"
    user.kubewright("apply", "-f", "Our Shop", "--env=local", "--detailed-exitcode")

    configure_mirrors(user)
    module = Module(user, "terraform", "Our Shop")
    module.run("init")
    module.run("fmt", "-check")
    assert "has no environment 'default'" in module.run("plan", code=1)
    module.run("workspace", "new", "local")
    module.run("import", "kubewright_cluster.this", "our-shop-local")
    assert "0 added, 1 changed, 0 destroyed" in module.apply()
    module.assert_plan_is_empty()


def test_services_through_terraform(user):
    user.kubewright("provider", "install")
    shutil.copytree(EXAMPLES / "platform", user.home / "module")
    module = Module(user, "tofu")
    module.write({"shop": {"manifest_path": "cluster.yaml", "environment": "ops"}}).apply()
    module.assert_plan_is_empty()
    user.kubewright("export", "kubeconfig", "shop-ops")
    assert user.get("deployment", "-n=site", "site")["status"]["readyReplicas"] == 1

    user.kubectl("scale", "-n=greetings", "deployment/porter", "--replicas=0")
    assert "update Deployment greetings/porter of service greetings spec.replicas" in module.apply()
    file = module.directory / "services/greetings/objects.yaml"
    file.write_text(file.read_text().replace("come in", "go away"))
    said = module.apply()
    assert ("spec.text" in said, "go away" in said) == (True, False)
    module.assert_plan_is_empty()

    def attributes(image, timeout):
        values = '${yamlencode({text = "Open", replicas = 1, password = "hcl-marker"})}'
        site = {"helm": {"chart": "charts/site", "namespace": "site", "values": values}}
        images = [{"name": "localhost/kubewright/busybox", "new_tag": image}]
        greetings = {"kustomize": "services/greetings", "images": images, "timeout": timeout}
        services = {"greetings": greetings, "site": site | {"depends_on": ["greetings"]}}
        marks = {"node_labels": {"kubewright/name": "shop", "kubewright/environment": "ops"}}
        groups = {
            "control-plane": {"role": "ControlPlane"} | marks,
            "nodes": {"role": "Node"} | marks,
        }
        return {"shop": cluster("shop-ops", services=services, instance_groups=groups)}

    user.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "theirs"}})
    said = module.write(attributes("none", "3s")).apply(code=1)
    assert "Service greetings failed" in said
    said += module.write(attributes("1", "1m")).apply()
    assert "hcl-marker" not in said
    module.assert_plan_is_empty()

    bare = {"shop": attributes("1", "1m")["shop"] | {"services": None}}
    module.write(bare).apply()
    user.kubectl("get", "namespace", "greetings", code=1)
    assert (user.get("crds"), user.get("configmap", "theirs")["kind"]) == ([], "ConfigMap")
    module.assert_plan_is_empty()
