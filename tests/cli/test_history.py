"""`history`, `rollback`, saved plans and OIDC logins, as far as they need no running cluster."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from kubewright.lifecycle.stored import renderings
from kubewright.store.state import open_state
from tests.spec.samples import manifest


def with_map(text, more=""):
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": text}}
    Path("objects.yaml").write_text(json.dumps(body))
    Path("c.yaml").write_text(manifest(f"services: {{a: {{manifests: [objects.yaml]}}}}\n{more}"))


def mark_built(**status):
    store = open_state().cluster("demo")
    record = store.read()
    store.update(record, applied=record.documents, status=replace(record.status, **status))
    return store


def test_a_change_of_a_file_alone_is_a_generation_with_its_author(kw, monkeypatch):
    for verb, author in (("create", "first"), ("replace", "second")):
        monkeypatch.setenv("GITHUB_ACTOR", author)
        with_map(author)
        kw(f"{verb} -f c.yaml")
    kw("replace -f c.yaml")
    rows = [[row[0], *row[2:]] for row in kw.rows("history demo")]
    assert rows == [["1", "first", "-", "stored", "-"], ["2", "second", "-", "stored", "-"]]
    Path("objects.yaml").unlink()
    assert "create ConfigMap first of service a" in kw.reads("rollback demo --to 1")
    assert "Its latest is 2" in kw.refuses("rollback demo --to 3")
    assert kw.rows("get services demo") == [["a", "manifests", "not", "applied", "-"]]


def test_only_the_last_generations_keep_their_renderings(kw, monkeypatch):
    monkeypatch.setattr(renderings, "KEPT_GENERATIONS", 2)
    for number in range(4):
        with_map(f"map-{number}")
        kw("replace -f c.yaml --force")
    assert "no longer has what the service a rendered" in kw.refuses("rollback demo --to 1")
    assert "map-1" in kw.reads("rollback demo --to 2")


def test_a_rollback_does_not_downgrade_kubernetes(kw):
    for version in ("1.33", "1.34"):
        kw("replace -f - --force", manifest(f"kubernetesVersion: '{version}'"))
    mark_built()
    assert "cannot be downgraded" in kw.refuses("rollback demo --to 1 --yes")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "No manifest is named"),
        ("--plan plan.json", "Add --yes"),
        ("--plan c.yaml --yes", "c.yaml is not a saved plan"),
        ("--plan plan.json --yes --name other", "More than one cluster"),
        ("--plan plan.json --yes --cloudonly", "cannot be used together"),
        ("-f c.yaml --save-plan c.yaml", "c.yaml is the manifest"),
        ("-f c.yaml --save-plan p.json --yes", "cannot be used together"),
        ("-f c.yaml --read-only --yes", "cannot be used together"),
    ],
)
def test_a_mistake_with_a_saved_plan_changes_nothing(kw, flags, expected):
    with_map("a")
    kw("apply -f c.yaml --save-plan plan.json")
    assert expected in kw.refuses(f"apply {flags}")


def test_export_writes_kubelogins_entry_for_the_specs_issuer(kw):
    oidc = "{oidcIssuerURL: 'https://id.example.com', oidcClientID: shop, oidcGroupsClaim: groups}"
    kw("create -f -", manifest(f"kubeAPIServer: {oidc}"))
    store = mark_built(endpoint="https://127.0.0.1:1")
    store.write_file("authority.crt", b"-----END CERTIFICATE-----")
    for flag in ("--oidc", "--user oidc"):
        (user,) = yaml.safe_load(kw(f"export kubeconfig demo {flag} --kubeconfig -"))["users"]
        assert user["user"]["exec"]["args"] == [
            *("oidc-login", "get-token", "--oidc-issuer-url=https://id.example.com"),
            *("--oidc-client-id=shop", "--oidc-extra-scope=groups"),
        ]
    for flags in ("--as a", "--role view", "--namespace a"):
        assert "both --as and --role" in kw.refuses(f"export kubeconfig demo {flags}")
    assert "at least 10 minutes" in kw.refuses(
        "export kubeconfig demo --as a --role view --expires 1m"
    )
