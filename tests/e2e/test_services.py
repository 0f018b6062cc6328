"""Services on one real cluster, through the command line. The tests run in order."""

import functools
import json
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from kubewright.events import ignore
from kubewright.services.tools import binary
from tests.e2e.users import EXAMPLES, eventually, pod, user_at

pytestmark = pytest.mark.binaries

APPLY = ("apply", "-f", "repo/cluster.yaml", "-f", "repo/more.yaml", "--env", "test")


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("services")) as user:
        shutil.copytree(EXAMPLES / "platform", user.home / "repo")
        yield user


def declare(user, **services):
    """These services, over those of the example."""
    spec = {"inherits": "ops", "cluster": {"services": services}}
    head = {"apiVersion": "kubewright/v1", "kind": "Environment", "metadata": {"name": "test"}}
    (user.home / "repo/more.yaml").write_text(json.dumps(head | {"spec": spec}))


def planned(user):
    """The changes to objects, by action, kind and name."""
    plan = json.loads(user.kubewright(*APPLY, "-o=json").stdout)
    return {f"{c['action']} {c['kind']} {c['name']}": c for c in plan["changes"] if c["service"]}


def fields(change):
    return {each["field"]: (each["old"], each["new"]) for each in change["differences"]}


def apply(user, *flags):
    done = user.kubewright(*APPLY, "--yes", *flags)
    user.kubewright(*APPLY, "--detailed-exitcode")
    return done


def helm(user, *arguments):
    return user.run(binary("helm", ignore), *arguments).stdout


def releases(user):
    listed = json.loads(helm(user, "list", "-A", "-o=json"))
    return {each["name"]: (each["revision"], each["status"]) for each in listed}


def thing(kind, name, version="v1", **rest):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **rest}


def deployment(name, label="a", **container):
    spec = pod(name, container=container)["spec"]
    template = {"metadata": {"labels": {name: label}}, "spec": spec}
    desired = {"replicas": 1, "selector": {"matchLabels": {name: label}}, "template": template}
    return thing("Deployment", name, "apps/v1", spec=desired)


def test_everything_comes_up_with_the_cluster_in_one_apply(user):
    declare(user)
    assert {"create Welcome greetings/door", "create Release site/site"} < planned(user).keys()
    assert not (user.home / ".local").exists()

    apply(user)

    assert user.get("welcome", "-n=greetings", "door")["spec"]["text"] == "come in"
    assert user.get("welcome", "-n=site", "site")["spec"]["text"] == "Open"
    for namespace, name in (("greetings", "porter"), ("site", "site")):
        assert user.get("deployment", "-n", namespace, name)["status"]["readyReplicas"] == 1
    assert releases(user) == {"site": ("1", "deployed")}
    assert len(user.nodes("-l", "kubewright/name=shop,kubewright/environment=test")) == 2


def test_an_edit_by_kubectl_is_drift_and_is_undone_with_no_checkout(user):
    user.kubectl("scale", "-n=greetings", "deployment/porter", "--replicas=0")
    user.kubectl("set", "env", "-n=greetings", "deployment/porter", "THEIRS=1")
    user.kubectl("annotate", "-n=greetings", "welcome/door", "theirs=1")
    user.kubectl("patch", "-n=site", "welcome/site", "--type=merge", '-p={"spec":{"text":"Shut"}}')
    user.kubectl("delete", "-n=site", "secret/site")
    assert {name: fields(change) for name, change in planned(user).items()} == {
        "update Deployment greetings/porter": {"spec.replicas": (0, 1)},
        "update Welcome site/site": {"spec.text": ("Shut", "Open")},
        "create Secret site/site": {},
    }

    (user.home / "repo").rename(user.home / "away")
    user.kubewright("update", "cluster", "shop-test", "--yes")
    user.assert_plan_is_empty("shop-test")
    stored = user.kubewright("get", "cluster", "shop-test", "-o=yaml").stdout
    assert "unchanged" in user.kubewright("replace", "-f-", stdin=stored).stdout
    (user.home / "away").rename(user.home / "repo")

    assert "THEIRS" in user.kubectl("get", "-n=greetings", "deployment/porter", "-o=yaml")
    assert releases(user) == {"site": ("1", "deployed")}


def test_an_edit_to_a_file_shows_field_by_field(user):
    file = user.home / "repo/services/greetings/objects.yaml"
    text = file.read_text().replace("come in", "wipe your feet")
    file.write_text(text.replace("          resources:\n            requests: {cpu: 0.01}\n", ""))
    found = planned(user)
    assert fields(found["update Welcome greetings/door"]) == {
        "spec.text": ("come in", "wipe your feet")
    }
    porter = found["update Deployment greetings/porter"]
    cpu = "spec.template.spec.containers[main].resources.requests.cpu"
    assert (fields(porter), porter["disruption"]) == ({cpu: ("10m", None)}, "restarts-service")
    apply(user)


def test_secrets_are_in_no_output_and_what_cannot_change_is_replaced(user):
    def services(password, label, **more):
        secret = thing("Secret", "login", stringData={"password": password, **more})
        values = {"password": password, "app": label}
        plain = {"manifests": [secret, deployment("fixed", label)]}
        declare(user, plain=plain, site={"helm": {"values": values}})

    services("first-marker", "a", extra="x")
    said = [user.kubewright(*APPLY), apply(user)]
    services("second-marker", "b")
    found = planned(user)
    said += [user.kubewright(*APPLY, f"-o={form}") for form in ("text", "json", "markdown")]
    said += [apply(user), user.kubewright("toolbox", "dump", "shop-test")]

    assert fields(found["update Secret default/login"]) == {
        "data.extra": ("(hidden)", None),
        "data.password": ("(hidden)", "(hidden, changed)"),
    }
    assert {"replace Deployment default/fixed", "replace Deployment site/site"} < found.keys()
    dumped = [file.read_text() for file in (user.home / "shop-test-dump").rglob("*.json")]
    for text in [done.stdout + done.stderr for done in said] + dumped:
        assert "-marker" not in text
        assert "c2Vjb25kLW1hcmtlcg" not in text
    assert releases(user) == {"site": ("3", "deployed")}


def test_an_autoscaled_count_and_an_injected_bundle_are_no_drift(user):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "scaled"}
    bounds = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 3}
    hook = {"name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    hook["clientConfig"] = {"url": "https://example.com", "caBundle": "Cg=="}
    objects = [
        deployment("scaled"),
        thing("HorizontalPodAutoscaler", "scaled", "autoscaling/v2", spec=bounds),
        thing(
            "ValidatingWebhookConfiguration",
            "h",
            "admissionregistration.k8s.io/v1",
            webhooks=[hook],
        ),
    ]
    declare(user, plain={"manifests": objects})
    apply(user)
    eventually(lambda: user.get("deployment", "scaled")["spec"]["replicas"] == 2)
    inject = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "aW5qZWN0ZWQ="}]
    user.kubectl(
        "patch", "validatingwebhookconfiguration/h", "--type=json", "-p", json.dumps(inject)
    )
    assert planned(user) == {}


def test_objects_as_people_write_them_come_up_and_have_an_empty_second_plan(user):
    def services(script):
        typical = (Path(__file__).parent / "typical.yaml").read_text()
        declare(user, plain={"manifests": [typical.replace("SCRIPT", script)]})

    declare(user)
    user.kubewright(*APPLY, "--yes")
    services("exit 3")
    assert "Job default/migrate failed" in user.kubewright(*APPLY, "--yes", code=1).stderr
    services("exit 0")
    assert planned(user).keys() == {"replace Job default/migrate"}
    apply(user)
    assert user.get("job", "migrate")["status"]["succeeded"] == 1
    assert user.get("statefulset", "store")["status"]["readyReplicas"] == 1
    assert user.get("daemonset", "watcher")["status"]["numberReady"] == 1

    intruder = [{"op": "add", "path": "/subjects/-", "value": {"kind": "User", "name": "eve"}}]
    user.kubectl("patch", "rolebinding/reader", "--type=json", "-p", json.dumps(intruder))
    assert fields(planned(user)["update RoleBinding default/reader"])["subjects[eve].name"] == (
        "(hidden)",
        None,
    )


def test_pruning_spares_what_others_made(user):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    user.create(thing("ConfigMap", "earlier"))
    objects = [thing("ConfigMap", name, data={"a": "b"}) for name in ("earlier", "ours", "moves")]
    objects += [thing("PersistentVolumeClaim", "data", spec=claim), thing("Namespace", "room")]
    declare(user, plain={"manifests": objects})
    apply(user)
    eventually(lambda: user.get("persistentvolumeclaim", "data")["status"]["phase"] == "Bound")
    assert [each["metadata"]["name"] for each in user.get("deployments")] == []
    copy = user.get("configmap", "ours")
    user.create(
        copy
        | {
            "metadata": {key: copy["metadata"][key] for key in ("labels", "annotations")}
            | {"name": "copy"}
        }
    )
    uid = user.get("configmap", "moves")["metadata"]["uid"]

    declare(user, other={"manifests": [objects[2]]})
    assert {name: change["disruption"] for name, change in planned(user).items()} == {
        "update ConfigMap default/moves": "nothing",
        "update ConfigMap default/earlier": "nothing",
        "delete ConfigMap default/ours": "nothing",
        "delete Namespace room": "nothing",
        "delete PersistentVolumeClaim default/data": "destroys-data",
    }
    apply(user, "--allow-data-loss=PersistentVolumeClaim/default/data")

    left = {each["metadata"]["name"]: each["metadata"]["uid"] for each in user.get("configmaps")}
    assert (left.keys(), left["moves"]) == ({"copy", "earlier", "moves", "kube-root-ca.crt"}, uid)
    user.kubectl("get", "namespace", "room", code=1)


def test_a_failing_service_is_named_and_a_rerun_goes_on(user):
    def services(image, key):
        declare(
            user,
            slow={"manifests": [deployment("slow", **image)], "timeout": "8s" if image else "1m"},
            typo={"manifests": [thing("ConfigMap", "typo", **{key: {}})]},
            after={"manifests": [thing("ConfigMap", "after")], "dependsOn": ["slow"]},
            apart={"manifests": [thing("ConfigMap", "apart")], "namespace": "apart"},
        )

    services({"image": "localhost/none:1", "imagePullPolicy": "Never"}, "dada")
    assert "Service typo: ConfigMap default/typo is refused" in user.kubewright(*APPLY).stderr
    error = user.kubewright(*APPLY, "--yes", code=1).stderr.partition("Error: ")[2]
    assert "Service slow failed. Waited 8s for its workloads: Deployment default/slow" in error
    assert "ErrImageNeverPull" in error
    assert "Service typo failed. ConfigMap typo:" in error
    assert "Service after was skipped: it needs slow." in error
    user.get("configmap", "-n=apart", "apart")
    user.get("configmap", "moves")

    services({}, "data")
    apply(user)
    user.get("configmap", "after")
    user.kubectl("get", "configmap", "moves", code=1)


def test_a_release_gets_the_address_that_a_killed_install_left_reserved(user):
    dns = user.get("--namespace=kube-system", "service", "kube-dns")["spec"]["clusterIP"]
    address, reservation = f"{dns.rpartition('.')[0]}.11", user.get("ipaddress", dns)
    reservation["metadata"] = {"name": address, "labels": reservation["metadata"]["labels"]}
    reservation["spec"]["parentRef"] |= {"namespace": "default", "name": "fixed"}
    chart = user.home / "fixed"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: fixed\nversion: 1.0.0\n")
    service = thing("Service", "fixed", spec={"clusterIP": address, "ports": [{"port": 80}]})
    (chart / "templates/service.yaml").write_text(json.dumps(service))
    declare(user, fixed={"helm": {"chart": str(chart)}})
    user.create(reservation)

    apply(user)

    assert user.get("service", "fixed")["spec"]["clusterIP"] == address


def test_a_release_from_a_repository_survives_a_kill_and_a_hand_on_helm(user):
    chart, shelf = user.home / "hooked", user.home / "shelf"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: hooked\nversion: 1.2.3\n")
    hook = pod("hook", "sleep 3", restartPolicy="Never")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    (chart / "templates/hook.yaml").write_text(json.dumps(hook))
    page = thing("ConfigMap", "page", data={"text": "{{ .Values.text }}"})
    (chart / "templates/page.yaml").write_text(json.dumps(page))
    helm(user, "package", chart, "-d", shelf)
    helm(user, "repo", "index", shelf)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=shelf)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = {"repository": f"http://127.0.0.1:{server.server_port}", "chart": "hooked"}
        declare(user, remote={"helm": source | {"version": "9"}})
        assert 'chart "hooked" version "9" not found' in user.kubewright(*APPLY, code=1).stderr
        remote = {"helm": source | {"version": "1.2.3", "values": {"text": "ours"}}}
        declare(user, remote=remote)
        with user.start("kubewright", *APPLY, "--yes") as process:
            eventually(lambda: user.get("pod", "hook"))
            user.kill_family(process)
        server.shutdown()
    assert releases(user)["remote"] == ("1", "pending-install")

    apply(user)
    helm(user, "upgrade", "remote", chart, "--set=text=theirs")
    assert fields(planned(user)["update ConfigMap default/page"]) == {
        "data.text": ("theirs", "ours")
    }
    apply(user)

    declare(user, renamed=remote | {"helm": {"chart": str(chart), "values": {"text": "ours"}}})
    apply(user)
    assert releases(user).keys() == {"site", "renamed"}


def test_removing_every_service_leaves_only_what_others_made(user):
    helm(user, "uninstall", "renamed")
    helm(user, "install", "theirs", user.home / "hooked", "--no-hooks")
    declare(user, site=None, greetings=None)
    found = planned(user)
    definition = found["delete CustomResourceDefinition welcomes.shop.example.com"]
    assert definition["disruption"] == "nothing"
    assert "delete Deployment site/site" in found
    apply(user)
    assert (releases(user).keys(), user.get("crds")) == ({"theirs"}, [])
    redacted = user.home.glob(".local/share/kubewright/**/services/*.gz")
    assert [each.name for each in redacted] == ["kubewright.add-ons.redacted.json.gz"]
