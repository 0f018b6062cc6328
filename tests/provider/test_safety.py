"""A failed create, a saved plan and a destroy cost nothing that the user did not agree to."""

import json
import shlex

import pytest

from kubewright.store.state import open_state
from tests.e2e.terraform import Module, both_binaries, cluster
from tests.e2e.users import manifest
from tests.provider.kops import modules as kops
from tests.provider.test_validation import LATER, UNKNOWN

pytestmark = pytest.mark.binaries

OUT_OF_DATE = "The plan for cluster demo is out of date"
CLAIM = "PersistentVolumeClaim/web/data"
DELETION = {"action": "delete", "kind": "PersistentVolumeClaim", "name": "web/data"}
DELETION |= {"disruption": "destroys-data", "service": "web", "loss": [CLAIM, "holds data"]}
NAMESPACE = "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n"


def record():
    return open_state().cluster("demo").read()


def replacement(*machines):
    effect = f"replaces {len(machines)} machines of group nodes: {', '.join(machines)}"
    found = {"action": "replace", "kind": "Machines", "name": "nodes", "effect": effect}
    return found | {"disruption": "replaces-machines"}


def add_backup(home, cluster_id):
    directory = home / f".local/share/kubewright/state/demo/backups/{cluster_id[:8]}"
    index = directory / "20260101T000000Z-manual/backup.json"
    index.parent.mkdir(parents=True)
    index.write_text("{}")
    return index


@both_binaries
def test_the_apply_after_a_failed_create_goes_on_and_destroys_nothing(user, binary, live):
    live(failure="Service web failed.")
    module = Module(user, binary).write({"demo": cluster()})
    assert "kubewright delete cluster demo --state file://" in module.apply(code=1)
    assert module.instances() == {}
    first = record()
    text = module.write({"demo": cluster(pod_cidr="10.4.0.0/16")}).run("plan", code=1)
    assert "needs a new cluster" in text
    assert "kubewright delete cluster demo" in text

    live()
    text = module.write({"demo": cluster(kubelet={"max_pods": 9})}).apply()
    assert "is an unfinished create" in text
    assert "1 added, 0 changed, 0 destroyed" in text
    assert module.state()["uid"] == first.id
    module.assert_plan_is_empty()
    other = Module(user, binary, "other").write({"demo": cluster()})
    assert "terraform import ADDRESS demo" in other.apply(code=1)


def test_only_a_create_that_terraform_left_unfinished_is_taken_over(module, user, live):
    live(failure="Service web failed.")
    user.kubewright("apply", "-f", "-", "--yes", stdin=manifest("demo"), code=1)
    assert "already exists" in module.write({"demo": cluster()}).apply(code=1)
    user.kubewright("delete", "cluster", "demo", "--unregister", "--yes")
    assert "Service web failed" in module.apply(code=1)
    live()
    user.kubewright("update", "cluster", "demo", "--yes")
    assert "terraform import ADDRESS demo" in module.apply(code=1)


def test_giving_up_on_a_create_spares_an_earlier_clusters_backups(module, user, home, live):
    backup = add_backup(home, "0123abcd")
    live(failure="Service web failed.")
    module.write({"demo": cluster()})
    errors = user.run(*module.command, "apply", "-auto-approve", code=1).stderr
    (command,) = [line for line in errors.splitlines() if "kubewright delete" in line]
    user.kubewright(*shlex.split(command)[1:])
    assert open_state().names() == []
    assert backup.exists()


@pytest.mark.parametrize("write", [lambda module: module.write({"demo": cluster()}), kops.write])
def test_destroy_names_the_backups_and_spares_those_of_an_earlier_cluster(module, home, write):
    write(module).apply()
    add_backup(home, record().id)
    assert "The backups of cluster demo are deleted with it" in module.run("plan", "-destroy")
    earlier = add_backup(home, "0123abcd")
    assert "The backups and keys of cluster demo are kept" in module.destroy()
    assert open_state().names() == []
    assert earlier.exists()
    assert (earlier.parents[3] / "keys/keyring.json").exists()


@both_binaries
def test_data_loss_is_refused_by_the_plan_until_it_is_named(user, binary, live):
    module = Module(user, binary)
    module.write({"demo": cluster()}).apply()
    live(changes=[DELETION])
    text = module.write({"demo": cluster(allow_data_loss=["Other/a"])}).run("plan", code=1)
    assert f"{CLAIM} holds data" in text
    assert f'allow_data_loss = ["Other/a", "{CLAIM}"]' in text
    module.write({"demo": cluster(allow_data_loss=[UNKNOWN])}, resource=LATER)
    assert f"{CLAIM} holds data" in module.apply(code=1)
    module.write({"demo": cluster(allow_data_loss=[CLAIM])}).apply()
    live()
    assert "allow_data_loss has names that are not needed" in module.run(
        "plan", "-detailed-exitcode"
    )


def test_the_kops_updater_refuses_data_loss_until_it_is_named(module, live):
    waits = {"validate": {"skip": True}, "rolling_update": {}}
    kops.write(module, updater=waits).apply()
    live(changes=[DELETION])
    assert f'allow_data_loss = ["{CLAIM}"]' in module.run("plan", code=1)
    kops.write(module, updater=waits | {"allow_data_loss": [CLAIM]}).apply()
    live()
    module.assert_plan_is_empty()


def test_warnings_name_fields_and_print_no_values(module, live):
    module.write({"demo": cluster()}).apply()
    edit = {"action": "update", "kind": "ConfigMap", "name": "web/a", "service": "web"}
    edit["differences"] = [["data.token", "CANARYold", "CANARYnew"]]
    reason = 'Service "a" is invalid: spec.type: Unsupported value: "CANARY"'
    live(changes=[edit], warnings=[f"Service web: Service web/a is refused: {reason}"])
    text = module.run("plan")
    assert "update ConfigMap web/a of service web data.token" in text
    assert "spec.type (Unsupported value)" in text
    assert "CANARY" not in text


@both_binaries
def test_a_saved_plan_is_refused_once_the_stored_spec_has_changed(user, binary):
    module = Module(user, binary)
    module.write({"demo": cluster()}).apply()
    module.write({"demo": cluster(backups={"retention_days": 9})}).plan()
    services = {"services": {"web": {"manifests": [NAMESPACE % "web"]}}}
    user.kubewright("apply", "-f", "-", "--yes", stdin=manifest("demo", cluster=services))
    before = record()
    assert OUT_OF_DATE in module.run("apply", "plan", code=1)
    assert record() == before
    assert '- "web"' in module.apply()
    module.assert_plan_is_empty()


def test_a_saved_plan_is_refused_only_for_a_disruption_that_it_did_not_show(module, live):
    module.write({"demo": cluster()}).apply()
    live(changes=[replacement("nodes-1")])
    module.plan()
    live(changes=[replacement("nodes-1", "nodes-2")])
    text = module.run("apply", "plan", code=1)
    assert OUT_OF_DATE in text
    assert "nodes-1, nodes-2" in text
    module.plan()
    live(changes=[replacement("nodes-2"), {"action": "update", "kind": "Node", "name": "a"}])
    module.run("apply", "plan")
    live()
    module.assert_plan_is_empty()


@both_binaries
def test_a_file_that_changed_after_the_plan_is_named_as_the_cause(user, binary):
    module = Module(user, binary).write({"demo": {"manifest_path": "c.yaml"}})
    file, service = module.directory / "c.yaml", module.directory / "web.yaml"

    def edit(workers, namespace):
        services = {"services": {"web": {"manifests": ["web.yaml"]}}}
        file.write_text(manifest("demo", workers=workers, cluster=services))
        service.write_text(NAMESPACE % namespace)

    edit(1, "a")
    module.plan()
    edit(2, "a")
    assert "The manifest of cluster demo changed" in module.run("apply", "plan", code=1)
    assert open_state().names() == []
    module.apply()

    for later, cause in (((4, "a"), "manifest"), ((3, "b"), "services' files")):
        edit(3, "a")
        module.plan()
        edit(*later)
        text = module.run("apply", "plan", code=1)
        assert f"{OUT_OF_DATE} with" in text
        assert f"Its {cause} changed after the plan was made" in text
        assert "bug in the provider" not in text
    module.apply()
    module.assert_plan_is_empty()
    module.apply()
    edit(5, "c")
    module.apply("-refresh=false")
    module.assert_plan_is_empty()


@pytest.mark.parametrize(
    "edit",
    [
        ("cluster", "demo", "--set=spec.kubelet.maxPods=7"),
        ("ig", "nodes", "--name=demo", "--set=spec.kubelet.maxPods=7"),
    ],
)
def test_a_saved_plan_of_the_kops_provider_builds_no_edit_that_it_did_not_show(module, user, edit):
    kops.write(module).apply()
    groups = kops.GROUPS | {"nodes": {"role": "Node", "max_size": 2}}
    kops.write(module, groups=groups).plan()
    user.kubewright("edit", *edit)
    assert OUT_OF_DATE in module.run("apply", "plan", code=1)
    assert "maxPods" in json.dumps(record().documents)
    assert "maxPods" not in json.dumps(record().applied)
    module.apply()
    module.assert_plan_is_empty()
