"""A team's week, from `init` to a leaked store, on one real cluster. The tests run in order."""

import json
import shutil

import pytest
import yaml

from kubewright.clouds.local.images import BUSYBOX
from tests.e2e.users import eventually, user_at
from tests.secrets import age_identity, encrypt, files_with, holds

pytestmark = [pytest.mark.binaries, pytest.mark.timeout(1200)]

NAME = "shop-local"
APPLY = ("apply", "-f", "shop/cluster.yaml", "--env", "local")
PASSWORDS = ("correct-horse-battery", "staple-tr0ub4dor")
CHART = """
apiVersion: v1
kind: Secret
metadata: {name: api}
stringData: {password: {{ quote .Values.db.password }}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: answers}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata:
      labels: {app: api}
      annotations:
        checksum/password: {{ sha256sum .Values.db.password }}
    spec:
      # With 0, an evicted pod is deleted, and so its token refused, while its container runs.
      terminationGracePeriodSeconds: 1
      volumes: [{name: answers, persistentVolumeClaim: {claimName: answers}}]
      containers:
        - name: api
          image: IMAGE
          command: [sh, -c, {{ quote .Values.script }}]
          resources: {requests: {cpu: 0.01}}
          readinessProbe: {exec: {command: [test, -e, /tmp/up]}, periodSeconds: 1}
          volumeMounts: [{name: answers, mountPath: /answers}]
          env:
            - {name: GREETING, value: {{ quote .Values.greeting }}}
            - {name: URL, value: "db://app:{{ .Values.db.password }}@db"}
            - {name: ENCODED, value: {{ b64enc .Values.db.password }}}
""".replace("IMAGE", BUSYBOX)
# It notes the status of each call, with the token as a client library reads it.
CALLER = """touch /tmp/up; while sleep 0.5; do
  token=$(cat /var/run/secrets/kubernetes.io/serviceaccount/token)
  timeout 5 wget -SO /dev/null --header "Authorization: Bearer $token" \\
    "https://$KUBERNETES_SERVICE_HOST/api" 2>&1 | grep -o '^ *HTTP/1.1 [0-9]*' >> /answers/log
done"""


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with user_at(tmp_path_factory.mktemp("team")) as user:
        (scratch := user.home / "tmp").mkdir()
        user.environment |= {"TMPDIR": str(scratch), "SOPS_AGE_KEY_FILE": str(user.home / "age")}
        user.recipient, user.said, run = age_identity(user.home / "age"), [], user.kubewright

        def recorded(*arguments, **options):
            user.said.append(done := run(*arguments, **options))
            return done

        user.kubewright = recorded
        yield user


def store(user):
    return user.home / ".local/share/kubewright/state"


def commit(user, *, script=CALLER, greeting="hello", password=None, with_api=True):
    file = user.home / "shop/cluster.yaml"
    cluster, *others = yaml.safe_load_all(file.read_text())
    helm = {"chart": "api", "values": {"script": script, "greeting": greeting}}
    helm["valuesFrom"] = [{"sops": "secrets.enc.yaml"}]
    services = cluster["spec"]["services"] | {
        "api": {"helm": helm, "timeout": "60s" if script == CALLER else "15s"}
    }
    cluster["spec"] |= {
        "services": services if with_api else {"hello": services["hello"]},
        "keyring": {"ageRecipients": [user.recipient]},
    }
    file.write_text(yaml.safe_dump_all([cluster, *others]))
    if password:
        encrypt(
            user.home / "shop/secrets.enc.yaml", f"db: {{password: {password}}}", user.recipient
        )
    git = ("git", "-C", "shop", "-c", "user.name=test", "-c", "user.email=test@example.com")
    user.run(*git, "add", "-A")
    user.run(*git, "commit", "--allow-empty", "-m", greeting)
    return user.run(*git, "rev-parse", "HEAD").stdout.strip()


def preview(user, *flags, kubeconfig="view.kubeconfig", code=0):
    """Preview as a pull request does: with no keys/, no SOPS key and only the role view."""
    copy, own = user.home / "readable", dict(user.environment)
    shutil.copytree(store(user), copy, ignore=shutil.ignore_patterns("keys", "backups"))
    user.environment |= {"SOPS_AGE_KEY_FILE": "none", "KUBECONFIG": kubeconfig}
    try:
        return user.kubewright(*APPLY, "--state", f"file://{copy}", *flags, code=code)
    finally:
        user.environment = own
        shutil.rmtree(copy)


def planned(done):
    return {
        f"{each['action']} {each['kind']} {each['name']}": {
            one["field"].rpartition(".containers")[2]: (one["old"], one["new"])
            for one in each["differences"]
        }
        for each in json.loads(done.stdout)["changes"]
    }


def states(user):
    found = json.loads(user.kubewright("get", "services", NAME, "-ojson").stdout)
    return {each["name"]: each["state"] for each in found}


def history(user):
    return json.loads(user.kubewright("history", NAME, "-ojson").stdout)


def test_monday_builds_the_cluster_from_a_saved_plan(user):
    user.kubewright("init", "shop", "--cloud", "local")
    user.run("git", "init", "shop")
    (templates := user.home / "shop/api/templates").mkdir(parents=True)
    (templates / "api.yaml").write_text(CHART)
    (templates.parent / "Chart.yaml").write_text("{apiVersion: v2, name: api, version: 1.0.0}")
    sha = commit(user, password=PASSWORDS[0])
    user.kubewright(*APPLY, "--save-plan", "plan.json")
    user.kubewright("apply", "--plan", "plan.json", "--yes")
    assert user.shell("deploy/api", "echo $URL") == f"db://app:{PASSWORDS[0]}@db\n"
    assert states(user) == {"api": "ready", "hello": "ready"}
    assert [(each["generation"], each["commit"], each["result"]) for each in history(user)] == [
        (1, sha, "applied")
    ]
    user.kubewright(*APPLY, "--detailed-exitcode")


def test_tuesday_previews_with_least_privilege(user):
    login = ("--as", "preview", "--role", "view", "--kubeconfig", "view.kubeconfig")
    user.kubewright("export", "kubeconfig", NAME, *login)
    clean = json.loads(preview(user, "--detailed-exitcode", "-ojson").stdout)
    assert "Secret api: stringData.password" in clean["not_compared"]
    assert (
        "only with their last apply"
        in preview(user, "--detailed-exitcode", kubeconfig="none", code=1).stderr
    )

    user.kubectl("scale", "-n=hello", "deployment/hello", "--replicas=1")
    user.kubectl("delete", "-n=hello", "service/hello")
    commit(user, greeting="good morning")
    assert planned(preview(user, "-ojson")) == {
        "update Deployment default/api": {"[api].env[GREETING].value": ("hello", "good morning")},
        "update Release default/api": {},
        "update Deployment hello/hello": {"spec.replicas": (1, 2)},
        "create Service hello/hello": {},
    }
    assert "update Release default/api" in planned(preview(user, "-ojson", kubeconfig="none"))
    assert "keys of the cluster" in preview(user, "--yes", code=1).stderr

    commit(user, with_api=False)
    assert "PersistentVolumeClaim/default/answers is bound" in preview(user).stdout


def test_wednesday_applies_what_was_reviewed_and_nothing_else(user):
    def refusal():
        return user.kubewright("apply", "--plan", "plan.json", "--yes", code=1).stderr

    commit(user, greeting="good morning", password=PASSWORDS[1])
    shown = planned(user.kubewright(*APPLY, "--save-plan", "plan.json", "-ojson"))
    hidden = {
        field
        for field, (old, _) in shown["update Deployment default/api"].items()
        if old == "(hidden)"
    }
    assert len(hidden) == 3
    commit(user, greeting="good morning", password="not-reviewed")
    assert "the secrets of service api changed" in refusal()
    commit(user, greeting="good morning", password=PASSWORDS[1])
    user.kubectl("scale", "-n=hello", "deployment/hello", "--replicas=3")
    assert "update Deployment hello/hello has changed: spec.replicas" in refusal()

    user.kubewright(*APPLY, "--save-plan", "plan.json")
    user.kubewright("apply", "--plan", "plan.json", "--yes")
    assert "has been written to since" in refusal()
    preview(user, "--detailed-exitcode")


def test_thursday_ships_a_bad_change_and_rolls_it_back(user):
    commit(user, script="echo cannot reach $URL; exit 3")
    said = user.kubewright(*APPLY, "--yes", code=1).stderr
    assert "cannot reach db://(hidden)@db" in said, said
    assert states(user) == {"api": "not ready", "hello": "ready"}

    (user.home / "shop").rename(user.home / "elsewhere")
    assert "update Deployment default/api" in user.kubewright("rollback", NAME, "--to=2").stdout
    user.kubewright("rollback", NAME, "--to=2", "--yes")
    (user.home / "elsewhere").rename(user.home / "shop")
    _, good, bad, back = history(user)
    assert (bad["result"], back["result"], back["commit"]) == ("failed", "applied", good["commit"])
    assert user.shell("deploy/api", "echo $GREETING") == "good morning\n"
    commit(user, greeting="good morning")
    user.kubewright(*APPLY, "--detailed-exitcode")


def test_friday_gives_a_colleague_access_and_takes_it_away(user):
    def can(*what):
        return user.kubectl("--kubeconfig=colleague", "auth", "can-i", *what, code=None).startswith(
            "yes"
        )

    own = (user.home / ".kube/config").read_text()
    export = ("export", "kubeconfig", NAME, "--as", "colleague")
    (user.home / "colleague").write_text(user.kubewright(*export, "--role=edit").stdout)
    user.kubewright(*export, "--role=view", "--namespace=hello", "--expires=1h")
    assert (user.home / ".kube/config").read_text() == own
    assert can("list", "pods", "-n=hello")
    assert not any(
        (can("list", "pods"), can("get", "secrets", "-n=hello"), can("delete", "pods", "-n=hello"))
    )
    assert (
        "Did you mean hello?"
        in user.kubewright(*export, "--role=view", "--namespace=helo", code=1).stderr
    )
    listed = json.loads(user.kubewright("access", "list", NAME, "-ojson").stdout)
    assert [(each["name"], each["namespaces"]) for each in listed] == [
        ("colleague", ["hello"]),
        ("preview", []),
    ]

    user.kubewright("access", "revoke", "colleague", "--name", NAME, "--yes")
    assert not can("list", "pods", "-n=hello")
    user.kubewright(*export, "--role=view")
    eventually(
        lambda: (
            "must be logged in"
            in user.run("kubectl", "--kubeconfig=colleague", "get", "pods", code=None).stderr
        )
    )


def test_the_weekend_rotates_every_key_and_restores_a_backup_from_before(user):
    def answers():
        return user.shell("deploy/api", "cat /answers/log").split()[1::2]

    def signed_token():
        return user.get("secret", "long-lived")["data"]["token"]

    user.kubewright("export", "kubeconfig", NAME, "--admin", "--kubeconfig", "admin.kubeconfig")
    notes = {"kubernetes.io/service-account.name": "default"}
    metadata = {"name": "long-lived", "annotations": notes}
    user.create(
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata,
            "type": "kubernetes.io/service-account-token",
        }
    )
    user.kubectl("create", "secret", "generic", "kept", "--from-literal=a=b")
    backup = user.kubewright("backup", "create", NAME).stdout.strip()
    user.kubectl("delete", "secret", "kept")
    user.shell("deploy/api", ": > /answers/log")
    leaked, token = (store(user) / NAME / "keys/store.json").read_text(), signed_token()

    user.kubewright("rotate", "ca", NAME, "--yes")
    user.kill_at("Removing control-plane", "rotate", "keys", NAME, "--yes")
    user.kubewright("rotate", "keys", NAME, "--yes")
    user.kubectl("rollout", "status", "deployment/api")
    count = len(answers())
    eventually(lambda: len(answers()) > count + 2)
    assert (set(answers()) - {"429", "500", "503"}, count > 50) == ({"200"}, True)
    for old in ("admin.kubeconfig", "view.kubeconfig"):
        as_before = ("--kubeconfig", old, "--insecure-skip-tls-verify", "get", "nodes")
        assert "must be logged in" in user.run("kubectl", *as_before, code=1).stderr
    assert signed_token() != token
    assert (store(user) / NAME / "keys/store.json").read_text() != leaked
    user.kubewright(*APPLY, "--detailed-exitcode")

    user.kubewright("backup", "restore", backup, "--name", NAME, "--yes")
    assert user.get("secret", "kept")["data"] == {"a": "Yg=="}
    user.kubewright(*APPLY, "--detailed-exitcode")


def test_the_passwords_are_in_no_output_and_no_file(user):
    places = (store(user), user.home / "shop", user.home / "tmp")
    output = "".join(each.stdout + each.stderr for each in user.said).encode()
    for secret in (*PASSWORDS, "PRIVATE KEY"):
        assert not holds(secret, output + (user.home / "plan.json").read_bytes())
        assert files_with(secret, *places) == []
