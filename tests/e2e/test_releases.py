"""Helm services as they are renamed, split, repaired and removed. The tests share one cluster."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from tests.e2e.test_services import deployment, fields, helm, releases
from tests.e2e.users import eventually, manifest, pod, user_at
from tests.e2e.volume_repository import as_yaml, claim, database, database_crd, thing

pytestmark = pytest.mark.binaries

APPLY = ("apply", "-f", "cluster.yaml")
CRD = "CustomResourceDefinition databases.example.com"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("releases")) as user:
        declare(user)
        user.kubewright(*APPLY, "--yes")
        yield user


@pytest.fixture
def user(cluster):
    yield cluster
    declare(cluster)
    if changes := plan(cluster)["changes"]:
        losses = (change["data_loss"] for change in changes)
        cluster.kubewright(
            *APPLY, "--yes", *(f"--allow-data-loss={loss['name']}" for loss in losses if loss)
        )
    cluster.kubectl("delete", "crds,jobs", "--all")


def declare(user, **services):
    services = {name: {"timeout": "90s"} | each for name, each in services.items()}
    (user.home / "cluster.yaml").write_text(manifest("charts", cluster={"services": services}))


def chart(user, name, *objects, crds=(), **settings):
    """Write a chart whose templates are these objects, and return a service that installs it."""
    shutil.rmtree(directory := user.home / name, ignore_errors=True)
    files = {"Chart.yaml": as_yaml({"apiVersion": "v2", "name": name, "version": "1.0.0"})}
    files |= {f"templates/{number}.yaml": json.dumps(each) for number, each in enumerate(objects)}
    files |= {f"crds/{number}.yaml": as_yaml(each) for number, each in enumerate(crds)}
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text)
    return {"helm": {"chart": name, **settings}}


def annotated(body, annotations):
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}


def hook(events, body):
    return annotated(body, {"helm.sh/hook": events})


def mounting(name):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    mounts = [{"name": "data", "mountPath": "/data"}]
    return {"volumes": volumes, "container": {"volumeMounts": mounts}}


def job(name, script, ttl=None, **spec):
    template = {"spec": pod(name, script, restartPolicy="Never", **spec)["spec"]}
    expiry = {} if ttl is None else {"ttlSecondsAfterFinished": ttl}
    return thing("Job", name, "batch/v1", spec={"backoffLimit": 0, "template": template} | expiry)


def server(name, volume):
    """Return a Deployment that mounts a claim. Its selector has the release's name, as is usual."""
    body = deployment(name, "{{ .Release.Name }}")
    body["spec"]["template"]["spec"] = pod(name, **mounting(volume))["spec"]
    return body


def plan(user):
    return json.loads(user.kubewright(*APPLY, "-o=json").stdout)


def planned(user):
    changes = (each for each in plan(user)["changes"] if each["kind"] != "Cluster")
    return {f"{c['action']} {c['kind']} {c['name']}": c for c in changes}


def apply(user):
    user.kubewright(*APPLY, "--yes")
    user.kubewright(*APPLY, "--detailed-exitcode")


def uids(user, *names):
    found = [user.get(*name.split())["metadata"] for name in names]
    assert not any("deletionTimestamp" in each for each in found)
    return [each["uid"] for each in found]


def volume_of(user, name, namespace="default"):
    volume = eventually(lambda: user.get("pvc", "-n", namespace, name)["spec"].get("volumeName"))
    return user.directories()[0] / "volumes" / volume


def test_a_renamed_release_keeps_its_objects_and_their_data(user):
    shop = chart(
        user,
        "shop",
        claim("orders"),
        server("shop", "orders"),
        thing("ConfigMap", "{{ .Release.Name }}-settings"),
        annotated(database_crd(), {"helm.sh/resource-policy": "keep"}),
        hook("pre-delete", job("wipe", "rm /data/marker", **mounting("orders"))),
    )
    declare(user, old=shop)
    user.kubewright(*APPLY, "--yes")
    user.create(database("theirs"))
    (volume_of(user, "orders") / "marker").write_text("kept")
    lasting = ("pvc orders", "crd databases.example.com", "database theirs")
    before = uids(user, *lasting)

    declare(user, new=shop)
    assert planned(user).keys() == {
        "create Release default/new",
        "create ConfigMap default/new-settings",
        "update PersistentVolumeClaim default/orders",
        f"update {CRD}",
        "replace Deployment default/shop",
        "delete ConfigMap default/old-settings",
        "delete Release default/old",
    }
    apply(user)

    assert uids(user, *lasting) == before
    assert user.shell("deployment/shop", "cat /data/marker") == "kept"
    assert releases(user) == {"new": ("1", "deployed")}
    user.kubectl("get", "configmap", "old-settings", code=1)

    declare(user, new=chart(user, "shop", claim("{{ .Release.Name }}-orders")))
    error = user.kubewright(*APPLY, "--yes", code=1).stderr
    assert error.endswith("--allow-data-loss PersistentVolumeClaim/default/orders\n")


def test_a_kept_crd_is_taken_over_after_its_release_has_gone(user):
    kept = chart(user, "kept", annotated(database_crd(), {"helm.sh/resource-policy": "keep"}))
    helm(user, "install", "earlier", "kept")
    before = uids(user, "crd databases.example.com")
    declare(user, later=kept)
    error = user.kubewright(*APPLY, "--yes", code=1).stderr
    assert f"{CRD} already exists, and belongs to the release default/earlier" in error

    helm(user, "uninstall", "earlier")
    apply(user)

    assert uids(user, "crd databases.example.com") == before


def test_an_object_moves_out_of_a_release_into_one_and_between_two(user):
    data, one, other = claim("moving"), thing("ConfigMap", "one"), thing("ConfigMap", "other")
    labelled = data | {"metadata": data["metadata"] | {"labels": {"from": "chart"}}}
    declare(user, a=chart(user, "a", one, labelled))
    user.kubewright(*APPLY, "--yes")
    (volume_of(user, "moving") / "marker").write_text("kept")
    before = uids(user, "pvc moving")

    def assert_moves(**services):
        declare(user, **services)
        apply(user)
        assert uids(user, "pvc moving") == before
        return user.get("pvc", "moving")["metadata"]["labels"]

    assert assert_moves(a=chart(user, "a", one), plain={"manifests": [data]}) == {
        "kubewright/service": "plain"
    }
    by_helm = {"app.kubernetes.io/managed-by": "Helm"}
    assert assert_moves(a=chart(user, "a", one, labelled)) == by_helm | {"from": "chart"}
    later = chart(user, "b", other, data) | {"dependsOn": ["a"]}
    assert assert_moves(a=chart(user, "a", one), b=later) == by_helm
    assert (volume_of(user, "moving") / "marker").read_text() == "kept"


def test_a_rename_that_fails_or_is_killed_says_so_and_can_be_undone(user, tmp_path):
    script = "case {{ .Release.Name }} in fails) exit 1;; hangs) sleep 999;; esac"
    objects = claim("safe"), thing("ConfigMap", "{{ .Release.Name }}")
    shop = chart(user, "risky", *objects, hook("pre-install", job("check", script)))
    declare(user, works=shop)
    user.kubewright(*APPLY, "--yes")
    (volume_of(user, "safe") / "marker").write_text("kept")
    before = uids(user, "pvc safe")

    declare(user, fails=shop)
    error = user.kubewright(*APPLY, "--yes", code=1).stderr
    assert "nothing was pruned" not in error
    assert "already deleted or replaced: Release default/works, ConfigMap default/works." in error

    declare(user, hangs=shop)
    with user.start("env", f"TMPDIR={tmp_path}", "kubewright", *APPLY, "--yes") as process:
        eventually(lambda: "case hangs in" in user.kubectl("get", "jobs", "-o=json"))
        assert list(tmp_path.glob("*/values.json"))
        helms = list(processes_in(tmp_path))
        process.kill()
    assert helms
    eventually(lambda: not [*processes_in(tmp_path), *tmp_path.glob("kubewright-*")])

    declare(user, works=shop)
    apply(user)
    assert (uids(user, "pvc safe"), releases(user)) == (before, {"works": ("1", "deployed")})
    assert (volume_of(user, "safe") / "marker").read_text() == "kept"


def processes_in(directory):
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink().is_relative_to(directory):
                yield link


def test_removing_a_chart_spares_a_namespace_and_a_crd_until_no_service_uses_them(user):
    base = chart(user, "base", thing("Namespace", "team"), database_crd(), thing("Secret", "base"))
    tenant = {"manifests": [claim("files", "team"), database("orders")]}
    declare(user, base=base, tenant=tenant | {"dependsOn": ["base"]})
    user.kubewright(*APPLY, "--yes")
    (volume_of(user, "files", "team") / "marker").write_text("kept")
    lasting = ("namespace team", "pvc -n team files", "database orders")
    before = uids(user, *lasting)

    declare(user, tenant=tenant)
    assert planned(user).keys() == {
        "delete Release default/base",
        "delete Secret default/base",
        "update Namespace team",
        f"update {CRD}",
    }
    apply(user)
    assert (uids(user, *lasting), releases(user)) == (before, {})
    assert (volume_of(user, "files", "team") / "marker").read_text() == "kept"

    declare(user)
    user.kubewright(*APPLY, "--yes", "--allow-data-loss=PersistentVolumeClaim/team/files")
    user.kubectl("get", "namespace", "team", code=1)
    assert user.get("crds") == []


def test_repairing_drift_runs_the_upgrade_hooks_and_keeps_generated_values(user):
    script = "echo ran >> /data/runs; test ! -e /data/broken"
    login = thing("Secret", "login", stringData={"password": "{{ randAlphaNum 12 }}"})
    patch = hook("post-install,post-upgrade", job("patch", script, **mounting("log")))
    setup = hook("post-install", job("setup", "echo set up >> /data/setups", **mounting("log")))
    objects = claim("log"), login, thing("ConfigMap", "webhook"), patch, setup
    declare(user, ingress=chart(user, "ingress", *objects))
    assert {"create Job default/patch", "create Job default/setup"} < planned(user).keys()
    user.kubewright(*APPLY, "--yes")
    log, password = volume_of(user, "log"), user.get("secret", "login")["data"]

    user.kubectl("delete", "configmap", "webhook")
    (log / "broken").touch()
    assert "Job default/patch failed" in user.kubewright(*APPLY, "--yes", code=1).stderr
    user.get("configmap", "webhook")
    assert planned(user).keys() == {"replace Job default/patch"}
    (log / "broken").unlink()
    apply(user)

    assert ((log / "runs").read_text(), (log / "setups").read_text()) == ("ran\n" * 3, "set up\n")
    assert user.get("secret", "login")["data"] == password


def test_crds_are_previewed_and_upgraded_and_a_preview_without_the_cluster_says_so(user):
    crd, orders = database_crd(), database("orders")
    declare(user, operator=chart(user, "operator", orders, crds=[crd]))
    first = plan(user)
    assert "CustomResourceDefinition" in {change["kind"] for change in first["changes"]}
    assert "Service operator is previewed without the cluster" in first["warnings"][0]
    user.kubewright(*APPLY, "--yes")

    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"]["shards"] = {"type": "integer"}
    orders["spec"]["shards"] = 3
    declare(user, operator=chart(user, "operator", orders, crds=[crd]))
    assert list(fields(planned(user)[f"update {CRD}"]).values()) == [(None, "integer")]
    apply(user)
    assert user.get("database", "orders")["spec"]["shards"] == 3

    unserved = thing("Monitor", "orders", "example.com/v1")
    declare(user, operator=chart(user, "operator", orders, unserved, crds=[crd]))
    preview = user.kubewright(*APPLY, "--detailed-exitcode", "-o=json", code=1)
    assert "operator is previewed without the cluster" in json.loads(preview.stdout)["unobserved"]

    declare(user)
    apply(user)
    assert user.get("databases") == []


def test_a_job_with_a_ttl_runs_once_for_each_change_of_it(user):
    def services(word, setting):
        def migration(name):
            return job(name, f"echo {word} >> /data/{name}", ttl=0, **mounting("runs"))

        settings = thing("ConfigMap", "settings", data={"setting": setting})
        plain = {"manifests": [claim("runs"), migration("plain")]}
        charted = chart(user, "migrations", migration("charted"), settings)
        declare(user, plain=plain, charted=charted | {"dependsOn": ["plain"]})

    def runs():
        eventually(lambda: not user.get("jobs"))
        user.kubewright(*APPLY, "--detailed-exitcode")
        return [(volume_of(user, "runs") / name).read_text() for name in ("plain", "charted")]

    for word, setting, expected in (("a", "x", "a\n"), ("a", "y", "a\n"), ("b", "y", "a\nb\n")):
        services(word, setting)
        user.kubewright(*APPLY, "--yes")
        assert runs() == [expected] * 2


def test_pruning_keeps_to_the_timeout_of_a_removed_service(user):
    declare(user, brief=chart(user, "brief", claim("held")) | {"timeout": "5s"})
    user.kubewright(*APPLY, "--yes")
    user.create(pod("holder", **mounting("held")))
    user.await_ready("holder")

    declare(user)
    allowed = "--allow-data-loss=PersistentVolumeClaim/default/held"
    error = user.kubewright(*APPLY, "--yes", allowed, code=1).stderr
    user.kubectl("delete", "pod", "holder")

    assert "Waited 5s for what was pruned from service brief to go" in error
    assert "PersistentVolumeClaim default/held is mounted by the pod holder" in error
