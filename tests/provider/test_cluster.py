"""The resource beside the command line, with one store between them."""

import json
import shutil

import pytest

from kubewright.store.state import open_state
from tests.e2e.terraform import GROUPS, Module, both_binaries, cluster
from tests.e2e.users import manifest
from tests.provider.test_validation import LATER, UNKNOWN
from tests.secrets import files_with

pytestmark = pytest.mark.binaries

ADDRESS = "kubewright_cluster.demo"
CONNECTION = ("host", "cluster_ca_certificate", "exec", "kubeconfig")


def record():
    return open_state().cluster("demo").read()


def test_spelling_is_kept_and_only_what_was_edited_shows(module, user):
    groups = GROUPS | {"main": {"role": "master"}}
    module.write({"demo": cluster(kubernetes_version="v1.34", instance_groups=groups)}).apply()
    assert module.state()["resolved_kubernetes_version"] == "1.34.3"
    module.assert_plan_is_empty()

    user.kubewright("edit", "ig", "main", "--name=demo", "--set=spec.kubelet.maxPods=7")
    user.kubewright("edit", "cluster", "demo", "--set=metadata.labels.team=web")
    text, changes = module.plan()
    assert changes[ADDRESS]["actions"] == ["update"]
    assert "max_pods = 7 -> null" in text
    assert "role" not in text
    assert "kubernetes_version" not in text
    module.apply()
    assert record().documents[1]["spec"] == {"role": "ControlPlane"}
    assert record().documents[0]["metadata"]["labels"] == {"team": "web"}
    module.assert_plan_is_empty()


def test_removing_the_version_keeps_the_one_that_runs(module):
    module.write({"demo": cluster(kubernetes_version="1.33")}).apply()
    module.write({"demo": cluster()}).apply()
    assert module.state()["resolved_kubernetes_version"] == "1.33.4"
    module.assert_plan_is_empty()


@both_binaries
@pytest.mark.parametrize(
    "edit",
    [
        {"kubelet": {"max_pods": UNKNOWN}},
        {"instance_groups": "${jsondecode(terraform_data.groups.output)}"},
        {"local": {"api_port": "${terraform_data.later.output == 2 ? null : 2000}"}},
    ],
)
def test_the_connection_stays_known_whatever_else_is_not(user, binary, edit):
    module = Module(user, binary)
    module.write({"demo": cluster()}).apply()
    before = module.state()
    later = {"terraform_data": LATER["terraform_data"] | {"groups": {"input": json.dumps(GROUPS)}}}
    text, changes = module.write({"demo": cluster(**edit)}, resource=later).plan()
    assert "not known yet" in text
    assert all(changes[ADDRESS]["after"][name] == before[name] for name in CONNECTION)
    module.run("apply", "plan")
    module.assert_plan_is_empty()


def test_a_moved_api_is_planned_with_its_new_address(module):
    module.write({"demo": cluster()}).apply()
    text, changes = module.write({"demo": cluster(local={"api_port": 16443})}).plan()
    assert "moves to https://127.0.0.1:16443" in text
    assert "127.0.0.1:16443" in changes[ADDRESS]["after"]["kubeconfig"]
    module.run("apply", "plan")
    module.assert_plan_is_empty()


@both_binaries
def test_a_manifest_is_planned_by_what_it_renders(user, binary):
    module = Module(user, binary).write({"demo": {"manifest_path": "c.yaml"}})
    file = module.directory / "c.yaml"
    file.write_text(manifest("demo"))
    module.apply()
    assert module.state()["name"] == "demo"
    file.write_bytes(b"\xef\xbb\xbf# same\r\n" + manifest("demo").replace("\n", "\r\n").encode())
    module.assert_plan_is_empty()

    secret = {"fileAssets": [{"path": "/srv/token", "content": "hunter2"}]}
    file.write_text(manifest("demo", workers=2, cluster=secret))
    text = module.apply()
    assert "update InstanceGroup nodes spec.minSize" in text
    assert "hunter2" not in text + json.dumps(module.state())
    user.kubewright("edit", "ig", "nodes", "--name=demo", "--set=spec.minSize=3")
    assert "update InstanceGroup nodes spec.minSize" in module.apply()
    module.assert_plan_is_empty()

    file.write_text(manifest("demo", workers=-1))
    assert "c.yaml:5: InstanceGroup nodes: spec.minSize: -1 is too small" in module.apply(code=1)
    file.write_text(manifest("other"))
    assert "needs a new cluster" in module.apply(code=1)


@both_binaries
def test_a_cluster_of_the_command_line_is_imported_and_never_overwritten(user, binary):
    user.kubewright("apply", "-f", "-", "--yes", stdin=manifest("demo"))
    groups = {name: group | {"min_size": 1} for name, group in GROUPS.items()}
    module, before = (
        Module(user, binary).write({"demo": cluster(instance_groups=groups)}),
        record(),
    )
    assert "terraform import ADDRESS demo" in module.apply(code=1)
    assert module.instances() == {}
    module.run("import", ADDRESS, "demo")
    module.assert_plan_is_empty()
    assert record() == before
    module.run("state", "rm", ADDRESS)
    assert "Clusters there: demo." in module.run("import", ADDRESS, "dmeo", code=1)


def test_a_stored_files_content_does_not_enter_the_state_by_import(module, user):
    secret = {"fileAssets": [{"path": "/srv/token", "content": "hunter2"}]}
    user.kubewright("create", "-f", "-", stdin=manifest("demo", cluster=secret))
    (module.directory / "c.yaml").write_text(manifest("demo", cluster=secret))
    module.write({"demo": {"manifest_path": "c.yaml"}}).run("import", ADDRESS, "demo")
    assert "hunter2" not in json.dumps(module.state())
    module.apply()
    assert module.state()["host"].startswith("https://")
    module.assert_plan_is_empty()


def test_a_cluster_that_is_gone_is_made_again_and_its_name_conflict_is_left_alone(module, user):
    module.write({"demo": cluster()}).apply()
    user.kubewright("delete", "cluster", "demo", "--yes")
    assert module.plan()[1][ADDRESS]["actions"] == ["create"]
    user.kubewright("create", "-f", "-", stdin=manifest("demo"))
    module.destroy("-refresh=false")
    assert open_state().names() == ["demo"]


def test_another_store_is_an_error_until_the_cluster_is_there(module, home):
    module.write({"demo": cluster()}).apply()
    module.write({"demo": cluster()}, provider={"kubewright": {"state_store": f"file://{home}/s"}})
    assert "Cluster demo is in another state store" in module.run("plan", code=1)
    shutil.move(home / ".local/share/kubewright/state", home / "s")
    module.apply()
    assert f"file://{home}/s" in module.state()["exec"]["args"]
    module.assert_plan_is_empty()


@both_binaries
def test_the_store_may_be_made_in_the_same_apply(user, binary, home):
    module = Module(user, binary)
    store = {"kubewright": {"state_store": "${terraform_data.store.output}"}}
    for trigger in (1, 2):
        data = {"store": {"input": f"file://{home}/s", "triggers_replace": trigger}}
        config = cluster(kubelet={"max_pods": trigger})
        module.write({"demo": config}, provider=store, resource={"terraform_data": data}).apply()
    assert open_state(f"file://{home}/s").cluster("demo").read().generation == 2
    module.assert_plan_is_empty()


@both_binaries
def test_protection_holds_at_both_doors(user, binary):
    module = Module(user, binary)
    module.write({"demo": cluster(deletion_protection=True)}).apply()
    assert "Set deletion_protection to false" in module.run("plan", "-destroy", code=1)
    assert "is protected" in module.apply(f"-replace={ADDRESS}", code=1)
    assert "protected" in user.kubewright("delete", "cluster", "demo", "--yes", code=1).stderr
    module.write({"demo": cluster()}).apply()
    module.assert_plan_is_empty()
    module.destroy()
    assert open_state().names() == []


@both_binaries
def test_the_data_source_gives_another_module_the_same_connection(user, binary):
    reader = Module(user, binary, "reader").write(
        data={"kubewright_cluster": {"demo": {"name": "demo"}}}
    )
    assert "There is no cluster demo" in reader.apply(code=1)
    owner = Module(user, binary).write({"demo": cluster()})
    owner.apply()
    reader.apply()
    assert set(CONNECTION) <= reader.state().keys()
    assert reader.state().items() <= owner.state().items()


def test_addons_become_services_and_stay_as_they_were_written(module):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "extra"}}
    (module.directory / "extra.yaml").write_text(json.dumps(namespace))
    module.write({"demo": cluster(addons=[{"manifest": "extra.yaml"}])}).apply()
    services = open_state().cluster("demo").read().documents[0]["spec"]["services"]
    assert services == {"addons-1": {"channel": "extra.yaml"}}
    module.assert_plan_is_empty()


def test_a_secret_from_the_environment_is_in_no_plan_and_no_state(user, module):
    (templates := module.directory / "chart/templates").mkdir(parents=True)
    (templates.parent / "Chart.yaml").write_text("{apiVersion: v2, name: db, version: 1.0.0}")
    (templates / "a.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: db}}")
    helm = {"chart": "chart", "values_from": [{"env": "PASSWORD", "path": "db.password"}]}
    module.write({"demo": cluster(services={"db": {"helm": helm}})})
    for password, outcome in (("correct-horse", "1 added"), ("battery-staple", "1 changed")):
        user.environment["PASSWORD"] = password
        said = module.apply()
        assert (outcome in said, password in said) == (True, False)
        module.assert_plan_is_empty()
        assert files_with(password, user.home) == []
