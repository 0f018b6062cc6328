"""`export kubeconfig` and `credential`."""

import base64
import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from kubewright.lifecycle.use_cases.access import login_in_use
from kubewright.store.keys import KEYRING
from tests.cli.stores import directory, mark_applied
from tests.pki.kubeconfigs import THEIRS, loaded, names, written
from tests.spec.samples import manifest


@pytest.fixture
def built(demo):
    return mark_applied("demo")


@pytest.fixture
def config(home):
    path = written(home / ".kube/config")
    path.chmod(0o600)
    return path


def check_administrator(pem, entry, hours):
    certificate = x509.load_pem_x509_certificate(pem)
    ca = base64.b64decode(entry["clusters"]["demo"]["certificate-authority-data"])
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(ca))
    assert {part.value for part in certificate.subject} == {"kubewright:zoe", "kubewright:admins"}
    left = certificate.not_valid_after_utc - datetime.now(UTC)
    assert timedelta(hours=hours, minutes=-2) < left <= timedelta(hours=hours)


def test_the_default_entry_holds_no_secret_and_its_plugin_logs_in(kw, built, config):
    assert kw("export kubeconfig demo") == f"Wrote the context demo to {config}.\n"
    entry = loaded(config)
    assert names(config) == [["work", "demo"], ["work", "demo"], ["sso", "demo"]]
    assert entry["current-context"] == "demo"
    assert entry["clusters"]["demo"]["server"] == built.status.endpoint
    assert list(entry["users"]["demo"]) == ["exec"]
    plugin = entry["users"]["demo"]["exec"]
    answer = json.loads(subprocess.check_output([plugin["command"], *plugin["args"]]))
    assert (answer["kind"], answer["apiVersion"]) == ("ExecCredential", plugin["apiVersion"])
    check_administrator(answer["status"]["clientCertificateData"].encode(), entry, 1)


def test_credential_as_typed_by_hand_writes_nothing(kw, built):
    status = json.loads(kw.reads("credential --name demo"))["status"]
    entry = loaded(kw.reads("export kubecfg demo --auth-plugin --kubeconfig -"))
    check_administrator(status["clientCertificateData"].encode(), entry, 1)


@pytest.mark.parametrize(("flag", "hours"), [("--admin", 18), ("--admin=2h", 2)])
def test_admin_embeds_a_certificate(kw, built, flag, hours):
    entry = loaded(kw.reads(f"export kubeconfig {flag} demo --kubeconfig -"))
    pem = base64.b64decode(entry["users"]["demo"]["client-certificate-data"])
    check_administrator(pem, entry, hours)


@pytest.mark.parametrize(("mode", "warned"), [(0o600, False), (0o644, True)])
def test_a_key_that_others_can_read_gets_a_warning(kw, built, config, mode, warned):
    config.chmod(mode)
    assert (f"chmod 600 {config}" in kw.run("export kubeconfig demo --admin").err) == warned


def test_an_existing_user_needs_no_keys(kw, built, config):
    (directory(built.store) / KEYRING).unlink()
    kw("export kubeconfig demo --user sso --api-server https://api.example.com")
    entry = loaded(config)
    assert entry["contexts"]["demo"] == {"cluster": "demo", "user": "sso"}
    assert entry["clusters"]["demo"]["server"] == "https://api.example.com"
    assert list(entry["users"]) == ["sso"]
    assert "Restore keys/keyring.json" in kw.refuses("credential --name demo")


@pytest.mark.parametrize(
    ("flags", "login"), [("", None), ("--admin=2h", timedelta(hours=2)), ("--user sso", "sso")]
)
def test_an_apply_can_tell_how_the_entry_logs_in(kw, built, config, flags, login):
    assert login_in_use([config], "demo") is None
    kw(f"export kubeconfig demo {flags}")
    assert login_in_use([config], "demo") == login


def test_all_skips_what_is_not_built_and_goes_past_what_is_damaged(kw, built, config):
    for name in ("broken", "stored"):
        kw("create -f -", manifest(name=name))
    (directory(built.store).parent / "broken/cluster.json").write_text("{")
    result = kw.run("export kubeconfig --all")
    assert (result.code, "broken/cluster.json is damaged" in result.err) == (1, True)
    assert (names(config)[1], loaded(config)["current-context"]) == (["work", "demo"], "work")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--user nobody", "nobody"),
        ("--admin=0s", "longer than 0"),
        ("--admin=1d", "not a duration"),
        ("--admin --user sso", "cannot be used together"),
        ("--all", "cannot be used together"),
        ("--api-server example.com", "not an https URL"),
        ("--kubeconfig ''", "--kubeconfig is empty"),
        ("--kubeconfig c.yaml", "It was left as it is"),
        ("--kubeconfig .", "not a regular file"),
    ],
)
def test_refusals(kw, demo, config, flags, words):
    if flags.startswith(("--user", "--kubeconfig")):
        mark_applied("demo")
    assert words in kw.refuses(f"export kubeconfig demo {flags}")


@pytest.mark.parametrize("line", ["export kubeconfig", "credential --state {}"])
def test_a_cluster_that_is_not_built_has_no_login(kw, demo, line):
    line = line.format(demo.url.rpartition("/")[0])
    assert "has not been built" in kw.refuses(f"{line} --name demo")


def test_kubectls_context_names_the_cluster_except_for_delete(kw, built):
    kw("export kubeconfig demo")
    result = kw.run("get ig")
    assert (result.code, "nodes" in result.out) == (0, True)
    assert "Using the cluster demo, from kubectl's current context" in result.err
    for line in ("delete cluster", "delete ig nodes", "create cluster --cloud local"):
        assert "No cluster is named" in kw.refuses(line)


@pytest.mark.parametrize("flags", ["", "--user sso", "--api-server https://api.example.com"])
def test_the_entry_goes_with_the_cluster(kw, built, config, flags):
    kw(f"export kubeconfig demo {flags}")
    assert f"Removed its entry from {config}" in kw("delete cluster demo --unregister --yes")
    assert config.read_text().partition("current-context")[0] == THEIRS.partition("current-")[0]
