"""A marker in every place for a secret reaches no output. The tests share one real cluster."""

import gzip
import json

import pytest

from tests.e2e.users import manifest, pod, user_at
from tests.e2e.volume_repository import thing
from tests.markers import MARKER, assert_no_marker

pytestmark = pytest.mark.binaries

NAME = "markers"
APPLY = ("apply", "-f", "cluster.yaml")
CHART = """
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData: {password: {{ quote .Values.password }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {title: {{ quote .Values.title }}}
"""


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp(NAME)) as user:
        yield user


def write(user, files):
    for name, content in files.items():
        (file := user.home / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))


def declare(user, services):
    asset = {"path": "/srv/token", "content": f"{MARKER}-asset"}
    write(
        user,
        {"cluster.yaml": manifest(NAME, cluster={"services": services, "fileAssets": [asset]})},
    )


def chart(user, directory, template, **values):
    metadata = {"apiVersion": "v2", "name": directory, "version": "1.0.0"}
    write(user, {f"{directory}/Chart.yaml": metadata, f"{directory}/templates/a.yaml": template})
    return {"helm": {"chart": directory, "values": values}}


def with_token(name, token, *more, **container):
    return pod(name, container={"env": [{"name": "TOKEN", "value": token}, *more], **container})


def workload(kind, body):
    name, template = body["metadata"]["name"], {key: body[key] for key in ("metadata", "spec")}
    if kind == "Job":
        template["spec"] |= {"restartPolicy": "Never"}
        return thing(kind, name, "batch/v1", spec={"suspend": True, "template": template})
    selector = {"matchLabels": body["metadata"]["labels"]}
    return thing(kind, name, "apps/v1", spec={"selector": selector, "template": template})


def planted(user, age):
    """Return services with a secret in each place, and with two values that are no secret."""
    secret = f"{MARKER}-{age}"
    generator = {"name": "generated", "literals": [f"password={secret}"], "envs": ["env"]}
    write(
        user,
        {
            "plain/secret.json": thing("Secret", "filed", stringData={"password": secret}),
            "plain/url.json": thing("ConfigMap", "url", data={"db": f"postgres://a:{secret}@db"}),
            "plain/patched.json": thing("ConfigMap", "patched", data={"title": age}),
            "patch.json": thing("ConfigMap", "patched", data={"filed": f"{secret}-filed"}),
            "base/kustomization.yaml": {"secretGenerator": [generator]},
            "base/env": f"token={secret}\n",
        },
    )
    operations = [{"op": "add", "path": "/data/inline", "value": secret}]
    patches = [{"path": "patch.json"}, {"patch": operations, "target": {"name": "patched"}}]
    inline = [
        thing("Secret", "inline", stringData={"password": secret}),
        json.dumps(thing("ConfigMap", "inline", data={"token": secret})),
        workload("Job", with_token("job", secret)),
        with_token("bare", secret),
    ]
    return {
        "plain": {"manifests": ["plain"], "patches": patches},
        "inline": {"manifests": inline},
        "layered": {"kustomize": "base"},
        "release": chart(user, "chart", CHART, password=secret, title=age),
    }


def said(user, *arguments, code=0):
    done = user.kubewright(*arguments, code=code)
    assert_no_marker(done.stdout, done.stderr)
    return done.stdout + done.stderr


def previewed(user):
    """Preview in each format, and return the differences by object and the warnings."""
    for form in ("text", "markdown"):
        said(user, *APPLY, f"-o={form}")
    done = user.kubewright(*APPLY, "-o=json")
    assert_no_marker(done.stdout, done.stderr)
    plan = json.loads(done.stdout)
    return {
        f"{change['kind']} {change['name']}": {
            each["field"]: (each["old"], each["new"]) for each in change["differences"]
        }
        for change in plan["changes"]
    }, "\n".join(plan["warnings"])


def apply(user):
    said(user, *APPLY, "--yes")
    said(user, *APPLY, "--detailed-exitcode")


def test_a_preview_names_each_changed_secret_and_shows_none(user):
    declare(user, planted(user, "old"))
    previewed(user)
    apply(user)

    declare(user, planted(user, "new"))
    found, _ = previewed(user)

    changed = ("(hidden)", "(hidden, changed)")
    assert found["ConfigMap default/patched"] == {
        "data.filed": changed,
        "data.inline": changed,
        "data.title": ("old", "new"),
    }
    assert found["ConfigMap default/release"] == {"data.title": ("old", "new")}
    assert found["ConfigMap default/inline"] == {"data.token": changed}
    assert found["ConfigMap default/url"] == {"data.db": changed}
    assert found["Pod default/bare"] == {"spec.containers[main].env[TOKEN].value": changed}
    for name in ("filed", "inline", "release"):
        assert found[f"Secret default/{name}"] == {"data.password": changed}
    apply(user)
    assert user.get("configmap", "patched")["data"]["inline"] == f"{MARKER}-new"


def test_drift_and_a_removed_patch_show_no_old_value(user):
    drift = json.dumps({"data": {"token": f"{MARKER}-theirs"}})
    user.kubectl("patch", "configmap/inline", "-p", drift)
    declare(user, planted(user, "new") | {"plain": {"manifests": ["plain"]}})

    found, _ = previewed(user)

    assert found["ConfigMap default/inline"].keys() == {"data.token"}
    assert found["ConfigMap default/patched"] == dict.fromkeys(
        ("data.filed", "data.inline"), ("(hidden)", None)
    )
    apply(user)


def test_no_refusal_by_the_server_helm_or_a_kubelet_quotes_a_secret(user):
    secret = f"{MARKER} wrong"
    labelled = thing("ConfigMap", "labelled")
    labelled["metadata"]["labels"] = {"token": secret}
    absent = {"name": "MORE", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "a"}}}
    faults = {
        "labelled": labelled,
        "nested": thing("ConfigMap", "nested", data={"a": {"password": secret}}),
        "encoded": thing("Secret", "encoded", data={"password": secret}),
        "login": thing(
            "Secret",
            "login",
            type="kubernetes.io/dockerconfigjson",
            stringData={".dockerconfigjson": secret},
        ),
        "typed": thing("Service", "typed", spec={"type": secret, "ports": [{"port": 80}]}),
        "unmet": workload("Deployment", with_token("unmet", secret, absent)),
        "command": workload("Deployment", pod("command", container={"command": [secret]})),
    }
    services = {name: {"manifests": [body], "timeout": "8s"} for name, body in faults.items()}
    # It leaves out the quotes, so that the password becomes a list.
    broken = CHART.replace("{{ quote .Values.password }}", "[{{ .Values.password }}]")
    services["broken"] = chart(user, "broken", broken, password=secret, title="a")
    declare(user, planted(user, "new") | services)

    _, warnings = previewed(user)
    error = said(user, *APPLY, "--yes", code=1)

    for name in ("labelled", "nested", "encoded", "login", "typed", "broken"):
        assert f"default/{name} is refused" in warnings
    for name in services:
        assert f"Service {name} failed" in error
    assert "spec.type: Unsupported value: (hidden)" in error


def test_no_status_log_or_dump_has_a_secret(user):
    for command in (("get", NAME), ("get", "instances", NAME), ("delete", "cluster", NAME)):
        said(user, *command)
    said(user, "validate", "cluster", NAME, code=None)
    said(user, "edit", "cluster", NAME, f"--set=services.release.helm.values.password={MARKER}")
    said(user, "update", "cluster", NAME)
    logs = (user.directories()[0] / "machines/nodes-1").rglob("kubelet.log")
    assert any(MARKER in file.read_text() for file in logs)
    assert "unmet" in said(user, "logs", "nodes-1", "kubelet", "--name", NAME)
    said(user, "toolbox", "dump", NAME)
    files = [path for path in (user.home / f"{NAME}-dump").rglob("*") if path.is_file()]
    assert {"events.json", "kubelet.log", "kube-apiserver.log"} < {path.name for path in files}
    assert_no_marker(*(path.read_text() for path in files))


def test_the_store_has_no_readable_secret_of_a_removed_service(user):
    declare(user, {})
    previewed(user)
    apply(user)

    store = user.home / ".local/share/kubewright/state" / NAME
    texts = [file.read_text() for file in (store / "cluster.json", *store.glob("history/*"))]
    for file in store.glob("services/*"):
        content = file.read_bytes()
        is_packed = content.startswith(b"\x1f\x8b")
        texts.append((gzip.decompress(content) if is_packed else content).decode(errors="replace"))
    assert len(texts) > 4
    assert_no_marker(*(text.replace(f"{MARKER}-asset", "") for text in texts))
