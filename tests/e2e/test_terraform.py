"""Real clusters under Terraform and OpenTofu, with the providers that they feed."""

import json
import shlex
import signal
import zipfile

import pytest

from tests.e2e.terraform import GROUPS, Module, both_binaries, cluster, configure_mirrors
from tests.e2e.users import EXAMPLES, eventually, user_at

pytestmark = pytest.mark.binaries

ADDRESS = "kubewright_cluster.demo"
KUBERNETES = {"kubernetes": {"source": "registry.terraform.io/hashicorp/kubernetes"}}
# Only the machine can tell that it has too few CPUs for this.
BROKEN = {"cpu_manager_policy": "static", "system_reserved": {"cpu": "9999"}}


@pytest.fixture
def user(home):
    with user_at(home) as user:
        configure_mirrors(user)
        yield user


def log_in(module):
    file = module.user.home / "kubeconfig"
    file.write_text(module.state()["kubeconfig"])
    module.user.environment["KUBECONFIG"] = str(file)


def greetings(user):
    names = ("from-kubernetes", "from-helm", "from-kubectl")
    return {each["data"]["greeting"] for each in user.get("configmaps", *names)}


def releases(user):
    return [each["metadata"]["name"] for each in user.get("secrets", "-l", "owner=helm")]


def stored_id(user):
    record = user.home / ".local/share/kubewright/state/demo/cluster.json"
    return json.loads(record.read_text())["id"]


def assert_nothing_is_left(user):
    assert (user.directories(), user.processes()) == ([], [])
    assert not list(user.home.glob(".local/share/kubewright/state/*/cluster.json"))


@both_binaries
def test_a_cluster_and_its_workloads_from_first_apply_to_destroy(user, binary):
    module = Module(user, binary).copy(EXAMPLES / "terraform", "main.tf", "chart")
    assert "4 added" in module.apply()
    log_in(module)
    assert greetings(user) == {"hello"}
    module.assert_plan_is_empty()
    user.assert_plan_is_empty("demo")

    changed = ("-var=max_pods=50", "-var=greeting=bonjour")
    text, changes = module.plan(*changed)
    assert "replaces 1 machine of group nodes" in text
    assert [change["actions"] for change in changes.values()] == [["update"]] * 4
    module.run("apply", "plan")
    assert greetings(user) == {"bonjour"}
    assert user.get("node", "nodes-2")["status"]["capacity"]["pods"] == "50"
    assert releases(user) == [f"sh.helm.release.v1.from-helm.v{number}" for number in (1, 2)]
    module.assert_plan_is_empty(*changed)
    with zipfile.ZipFile(module.directory / "plan") as saved:
        kept = [saved.read(name) for name in saved.namelist()]
    kept.append((module.directory / "terraform.tfstate").read_bytes())
    assert not any(b"PRIVATE KEY" in each or b"client-key" in each for each in kept)

    del user.environment["KUBECONFIG"]
    checkout = Module(user, binary, "checkout")
    checkout.copy(module.directory, "main.tf", "chart", "terraform.tfstate")
    checkout.assert_plan_is_empty(*changed)

    assert checkout.plan()[1][ADDRESS]["actions"] == ["update"]
    text = checkout.destroy()
    assert "helm_release.greeting: Destruction complete" in text
    assert "4 destroyed" in text
    assert_nothing_is_left(user)


@both_binaries
def test_ephemeral_credentials_feed_a_provider_and_stay_out_of_the_state(user, binary):
    given = ("host", "cluster_ca_certificate", "client_certificate", "client_key")
    connection = {name: f"${{ephemeral.kubewright_credentials.demo.{name}}}" for name in given}
    module = Module(user, binary).write(
        {"demo": cluster(instance_groups={"main": GROUPS["main"]})},
        required=KUBERNETES,
        ephemeral={"kubewright_credentials": {"demo": {"name": f"${{{ADDRESS}.id}}"}}},
        provider={"kubernetes": connection},
        resource={"kubernetes_namespace_v1": {"web": {"metadata": {"name": "web"}}}},
    )
    assert "2 added" in module.apply()
    assert "PRIVATE KEY" not in (module.directory / "terraform.tfstate").read_text()
    module.assert_plan_is_empty()


def test_drift_shows_and_is_repaired(user):
    module = Module(user, "terraform").write({"demo": cluster()})
    user.environment |= {"TF_LOG": "info", "TF_LOG_PATH": str(user.home / "log")}
    module.apply()
    assert "Waiting for DNS: done" in (user.home / "log").read_text()
    log_in(module)

    user.kubectl("delete", "node", "nodes-1")
    eventually(lambda: "replaces 1 machine of group nodes: nodes-1" in module.run("plan"))
    module.apply()
    assert user.nodes() == ["main-1", "nodes-2"]

    user.cut_power()
    text = module.apply()
    assert "Part of cluster demo could not be compared" in text
    assert "starts 1 machine of group nodes: nodes-2" in text
    module.assert_plan_is_empty()


@both_binaries
def test_a_failed_create_and_a_failed_update_go_on_from_where_they_stopped(user, binary):
    def with_kubelet(kubelet, **more):
        groups = GROUPS | {"nodes": {"role": "Node", "kubelet": kubelet}}
        return {"demo": cluster(instance_groups=groups, **more)}

    module = Module(user, binary).write(with_kubelet(BROKEN))
    text = module.apply(code=1)
    assert "kubelet fails on nodes-1" in text
    assert "unable to reserve the required amount of CPUs" in " ".join(text.split())
    assert "kubewright delete cluster demo" in text
    uid = stored_id(user)
    assert "1 added, 0 changed, 0 destroyed" in module.write(with_kubelet(None)).apply()
    assert module.state()["uid"] == uid

    module.write(with_kubelet({"max_pods": 40}, timeouts={"update": "1s"}))
    assert "Timed out after 1s" in module.apply(code=1)
    module.write(with_kubelet({"max_pods": 40}))
    assert "finish the apply that failed" in module.apply()
    log_in(module)
    assert [node["status"]["capacity"]["pods"] for node in user.get("nodes")] == ["110", "40"]
    module.assert_plan_is_empty()


@both_binaries
def test_an_interrupted_create_names_the_command_that_cleans_up(user, binary):
    module = Module(user, binary).write({"demo": cluster()})
    with user.start(*module.command, "apply", "-auto-approve") as process:
        eventually(lambda: len(user.processes()) > 4)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert "Interrupted" in errors
    (command,) = [line for line in errors.splitlines() if "kubewright delete" in line]
    user.kubewright(*shlex.split(command)[1:])
    assert_nothing_is_left(user)


def test_a_killed_terraform_leaves_no_lock_and_the_next_apply_goes_on(user):
    module = Module(user, "terraform").write({"demo": cluster()})
    with user.start(*module.command, "apply", "-auto-approve") as process:
        eventually(lambda: len(user.processes()) > 4)
        process.kill()
    store = user.home / ".local/share/kubewright/state/demo"
    eventually(lambda: not (store / "lock.json").exists())
    uid = stored_id(user)
    assert "is an unfinished create" in module.apply()
    assert module.state()["uid"] == uid
    module.assert_plan_is_empty()


def test_a_failed_service_costs_no_data_and_a_claim_goes_only_by_name(user):
    def with_services(token, *more, **attributes):
        settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
        objects = [settings | {"data": {"token": token}}, *more]
        services = {"web": {"manifests": list(map(json.dumps, objects)), "timeout": "5s"}}
        groups = {"main": GROUPS["main"]}
        return {"demo": cluster(instance_groups=groups, services=services, **attributes)}

    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}
    claim["spec"] = size
    invalid = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}
    invalid["spec"] = {"type": "CANARYtype", "ports": [{"port": 80}]}
    module = Module(user, "terraform").write(with_services("CANARYold", claim, invalid))
    assert "kubewright delete cluster demo" in module.apply(code=1)
    uid, text = stored_id(user), module.run("plan")
    assert "spec.type (Unsupported value)" in text
    assert "CANARY" not in text
    module.write(with_services("CANARYold", claim)).apply()
    assert module.state()["uid"] == uid
    log_in(module)

    name = "PersistentVolumeClaim/default/data"
    text = module.write(with_services("CANARYnew")).run("plan", code=1)
    assert f'allow_data_loss = ["{name}"]' in text
    text = module.write(with_services("CANARYnew", allow_data_loss=[name])).apply()
    assert "update ConfigMap default/settings" in text
    assert "CANARY" not in text
    assert user.get("persistentvolumeclaims") == []
    module.assert_plan_is_empty()
