"""An apply destroys data only where the user names it. The tests share one real cluster."""

import json
import shlex
import sys

import pytest

from tests.e2e.users import eventually, pod, user_at
from tests.e2e.volume_repository import (
    APPLY,
    NAME,
    Repository,
    as_yaml,
    claim,
    database,
    owned_by,
    stateful_set,
    thing,
    volume,
)

pytestmark = pytest.mark.binaries

CLAIM = "PersistentVolumeClaim/default/"
PROGRAM = f"""
from kubewright import ApplyOptions, DataLossRefused, open_store

try:
    open_store().cluster({NAME!r}).apply(ApplyOptions(allow_data_loss=["*"]))
except DataLossRefused as refusal:
    print(*refusal.names)
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("volumes")) as user:
        (repository := Repository(user)).bring_up()
        yield repository


@pytest.fixture
def repo(cluster):
    cluster.reset()
    yield cluster
    cluster.restore()


def stored_files(user):
    store = user.home / ".local/share/kubewright/state"
    files = [path for path in store.rglob("*") if path.is_file() and "backups" not in path.parts]
    assert files
    return {path: path.read_bytes() for path in files if "lock" not in path.name}


def mount(name):
    return {"name": "data", "persistentVolumeClaim": {"claimName": name}}


def await_bound(user, *names):
    claims = (f"persistentvolumeclaim/{name}" for name in names)
    user.kubectl("wait", "--for=jsonpath={.status.phase}=Bound", "--timeout=120s", *claims)


def add_chart_template(repo, *objects):
    repo.write("chart/templates/more.yaml", as_yaml(*objects))


def test_a_manifest_cut_before_its_services_is_refused_before_any_write(repo):
    user, file = repo.user, repo.directory / "cluster.yaml"
    file.write_text(file.read_text().partition("  services:")[0])
    before = stored_files(user)

    error = repo.apply(f"{CLAIM}plain", f"{CLAIM}typo", code=1).stderr

    assert stored_files(user) == before
    assert f"StatefulSet/default/store has whenDeleted: Delete\n    also deletes {CLAIM}" in error
    assert "Database/default/orders owns claims through ownerReferences\n" in error
    assert f"    also deletes {CLAIM}orders\n" in error
    assert f"allowed for {CLAIM}typo, but nothing of that name" in error
    command = shlex.split(error.splitlines()[-1])
    assert command[:5] == ["kubewright", *APPLY, "--yes"]
    assert set(command[8::2]) == {
        "Database/default/orders",
        f"{CLAIM}charted",
        "PersistentVolumeClaim/layered/layered",
        "StatefulSet/default/charted",
        "StatefulSet/default/store",
    }


def test_a_stored_spec_is_refused_by_update_reconcile_and_python(repo):
    user = repo.user
    user.kubewright("edit", "cluster", NAME, "--unset=spec.services.layered")
    for verb in ("update", "reconcile"):
        error = user.kubewright(verb, "cluster", NAME, "--yes", code=1).stderr
        assert error.endswith("--yes --allow-data-loss PersistentVolumeClaim/layered/layered\n")
    assert user.run(sys.executable, "-c", PROGRAM).stdout.split() == [
        "PersistentVolumeClaim/layered/layered"
    ]


def test_replacements_and_scale_downs_are_refused(repo):
    repo.write("custom/database.yaml", as_yaml(database("orders", "two")))
    repo.edit("plain/claim.yaml", "storageClassName: local", "storageClassName: locl")
    repo.write("plain/store.yaml", as_yaml(stateful_set("store", size="2Mi")))
    # Kubernetes then goes back to its default of one replica.
    repo.edit("chart/templates/store.yaml", "  replicas: 2\n", "")
    assert repo.losses() == {
        "Database/default/orders": [f"{CLAIM}orders"],
        f"{CLAIM}plain": [],
        "StatefulSet/default/store": [f"{CLAIM}data-store-0", f"{CLAIM}data-store-1"],
        "StatefulSet/default/charted": [f"{CLAIM}data-charted-1"],
    }
    assert "so nothing was changed" in repo.apply(code=1).stderr


def test_updates_and_finalizers_that_cost_data_are_refused(repo):
    user, cloud = repo.user, database("cloud")
    cloud["metadata"]["finalizers"] = ["example.com/delete-instance"]
    repo.write("plain/cloud.yaml", as_yaml(cloud))
    repo.write("plain/more.yaml", as_yaml(*volume("own", persistentVolumeReclaimPolicy="Delete")))
    repo.apply()
    await_bound(user, "own")

    (repo.directory / "plain/cloud.yaml").unlink()
    repo.edit("plain/more.yaml", "default\n    name: own", "default\n    name: onw")
    repo.write("custom/database.yaml", as_yaml(database("orders", size=1)))
    # As in a file that was exported from another cluster.
    stale = thing("Secret", "a") | {"metadata": {"name": "a", "uid": "of-another-cluster"}}
    exported = owned_by(stale, claim("plain", storageClassName="local"))
    repo.write("plain/claim.yaml", as_yaml(exported, thing("Secret", "a")))
    losses = repo.losses()
    user.kubectl("patch", "database/cloud", "--type=merge", '-p={"metadata":{"finalizers":null}}')

    assert losses == {
        "Database/default/cloud": [],
        "Database/default/orders": [f"{CLAIM}orders"],
        "PersistentVolume/own": [f"{CLAIM}own"],
        f"{CLAIM}plain": [],
    }


def test_a_namespace_whose_contents_cannot_be_listed_is_refused(repo):
    user, name = repo.user, "v1.broken.example.com"
    spec = {"group": "broken.example.com", "version": "v1", "versionPriority": 1}
    spec |= {"groupPriorityMinimum": 1, "service": {"namespace": "default", "name": "missing"}}
    user.create(thing("APIService", name, "apiregistration.k8s.io/v1", spec=spec))
    user.kubectl("wait", "--for=condition=Available=false", f"apiservice/{name}")
    user.kubewright("edit", "cluster", NAME, "--unset=spec.services.layered")
    allowed = "--allow-data-loss=PersistentVolumeClaim/layered/layered"

    done = user.kubewright("update", "cluster", NAME, "--yes", allowed, code=None)
    user.kubectl("delete", "apiservice", name)

    assert "so nothing was changed.\n  Namespace/layered cannot be checked" in done.stderr


def test_a_namespace_or_a_crd_with_objects_of_someone_else_is_refused(repo):
    user = repo.user
    theirs = [thing("Secret", "theirs", namespace="layered"), database("theirs")]
    user.create(*theirs)
    user.kubewright("edit", "cluster", NAME, "--unset=spec.services.layered")
    user.kubewright("edit", "cluster", NAME, "--unset=spec.services.custom")
    text = user.kubewright("update", "cluster", NAME).stdout
    user.kubectl("delete", "-f-", stdin=as_yaml(*theirs))

    reason = "has objects that this apply would not delete otherwise\n        also deletes"
    assert f"Namespace/layered {reason} Secret/layered/theirs\n" in text
    assert f"Definition/databases.example.com {reason} Database/default/theirs\n" in text


def test_everyday_changes_need_no_permission(repo):
    user, scratch = repo.user, {"volumeClaimTemplate": {"spec": claim("")["spec"]}}
    spec = pod("web", volumes=[{"name": "scratch", "ephemeral": scratch}])["spec"]
    template = {"metadata": {"labels": {"app": "web"}}, "spec": spec}
    web = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    objects = [
        thing("Namespace", "web"),
        thing("Deployment", "web", "apps/v1", namespace="web", spec=web),
        thing("Service", "web", namespace="web", spec={"ports": [{"port": 80}]}),
        claim("pending", "web", storageClassName="locl"),
        stateful_set("kept", policy="Retain"),
    ]
    repo.write("plain/web.yaml", as_yaml(*objects))
    repo.apply()
    eventually(lambda: "Bound" in user.kubectl("get", "-n=web", "persistentvolumeclaims"))

    repo.write("plain/web.yaml", as_yaml(stateful_set("kept", replicas=1, policy="Retain")))
    repo.apply()

    user.kubectl("get", "namespace", "web", code=1)
    assert user.get("persistentvolumeclaim", "data-kept-1")["status"]["phase"] == "Bound"


def test_the_printed_command_destroys_what_it_names(repo):
    user = repo.user
    repo.write("plain/more.yaml", as_yaml(claim("doomed")))
    repo.apply()
    await_bound(user, "doomed")
    repo.reset()

    done = user.run(*shlex.split(repo.apply(code=1).stderr.splitlines()[-1]))

    assert f"Destroying data, as allowed: {CLAIM}doomed is bound to" in done.stderr
    user.kubectl("get", "persistentvolumeclaim", "doomed", code=1)


def test_a_terminating_claim_does_not_preview_as_harmless(repo):
    user = repo.user
    repo.write("plain/more.yaml", as_yaml(claim("used")))
    repo.apply()
    user.create(pod("user", volumes=[mount("used")]))
    user.await_ready("user")
    user.kubectl("delete", "persistentvolumeclaim", "used", "--wait=false")

    text, error = user.kubewright(*APPLY).stdout, repo.apply(code=1).stderr
    user.kubectl("delete", "pod/user", "persistentvolumeclaim/used", "--ignore-not-found")

    assert "It destroys data." in text
    assert f"{CLAIM}used is already being deleted" in error


def test_what_a_chart_drops_or_a_hook_replaces_is_refused(repo):
    user, hook = repo.user, claim("hooked")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}
    add_chart_template(repo, hook)
    repo.apply()
    await_bound(user, "hooked")

    repo.edit("cluster.yaml", "enabled: true", "enable: true")

    assert repo.losses() == {f"{CLAIM}charted": [], f"{CLAIM}hooked": []}


def test_a_stopped_cluster_is_repaired_and_then_checked(repo):
    user = repo.user
    user.cut_power()
    (repo.directory / "plain/store.yaml").unlink()
    repo.edit("chart/templates/store.yaml", "replicas: 2", "replicas: 1")
    preview = user.kubewright(*APPLY, "--detailed-exitcode", "-o=json", code=1)
    assert "were not compared" in json.loads(preview.stdout)["unobserved"]

    error = repo.apply(code=1).stderr

    assert "The apply stopped before it destroyed data." in error
    assert "Applying service" not in error
    assert set(error.split()[-3::2]) == {"StatefulSet/default/charted", "StatefulSet/default/store"}
    repo.assert_data_is_kept()
    repo.reset()
    assert [each["name"] for each in repo.plan()["changes"]] == ["charted", "plain"]


def test_machines_with_local_volumes_go_only_if_their_group_is_named(repo):
    user = repo.user
    (node,) = user.nodes("-l=!node-role.kubernetes.io/control-plane")
    term = {"matchExpressions": [{"key": "csi.example/node", "operator": "In", "values": [node]}]}
    pinned = volume("pinned", nodeAffinity={"required": {"nodeSelectorTerms": [term]}})
    user.create(*pinned, *volume("mounted"), pod("reader", node=node, volumes=[mount("mounted")]))
    await_bound(user, "pinned", "mounted")
    listed = (
        f"so nothing was changed.\n  InstanceGroup/nodes has local volumes on nodes that go: {node}"
        f"\n    also deletes {CLAIM}mounted\n    also deletes {CLAIM}pinned\nIf"
    )

    repo.edit("cluster.yaml", "role: Node\n  minSize: 1", "role: Node\n  minSize: 0")
    assert listed in repo.apply(code=1).stderr
    assert listed in user.kubewright("rotate", "ca", NAME, "--yes", code=1).stderr
    user.kubectl("annotate", "node", node, "kops.k8s.io/needs-update=")
    assert listed in user.kubewright("reconcile", "cluster", NAME, "--yes", code=1).stderr
    user.kubewright("update", "cluster", NAME, "--yes")
    error = user.kubewright("rolling-update", "cluster", NAME, "--yes", code=1).stderr
    assert listed in error
    assert "unschedulable" not in user.get("node", node)["spec"]

    user.run(*shlex.split(error.splitlines()[-1]))
    assert node not in user.nodes()


@pytest.mark.parametrize("seed", range(6))
def test_random_damage_costs_no_data(cluster, seed):
    cluster.reset()
    cluster.survive(seed)
