import json
from dataclasses import replace

import pytest

from kubewright.errors import Conflict, KubewrightError, NotFound
from kubewright.pki.kubeconfig import as_document, to_yaml
from kubewright.pki.kubeconfig_file import merge
from tests.pki.kubeconfigs import EMBEDDED, ENTRY, SERVER, THEIRS, loaded, names, written


@pytest.fixture
def config(tmp_path):
    return written(tmp_path / "config")


def holds_in_order(text, lines):
    rest = iter(text.splitlines())
    return all(line in rest for line in lines)


def test_every_line_of_the_owner_stays(config):
    assert merge([config], ENTRY, make_current=False) == config
    assert holds_in_order(config.read_text(), THEIRS.splitlines())
    data = loaded(config)
    assert data["clusters"]["demo"] == {
        "server": SERVER,
        "certificate-authority-data": "YXV0aG9yaXR5",
    }
    assert data["contexts"]["demo"] == {"cluster": "demo", "user": "demo"}
    assert data["users"]["demo"] == ENTRY.user


def test_merging_again_does_not_write(config):
    merge([config], ENTRY)
    before = config.stat().st_ino
    merge([config], ENTRY)
    assert config.stat().st_ino == before
    assert loaded(config)["current-context"] == "demo"


STARTS = {
    "empty": "",
    "only a comment": "# Mine\n",
    "as kubectl leaves it": "apiVersion: v1\nclusters: null\ncontexts: null\nusers: null\n",
    "empty lists": 'clusters: []\ncontexts: []\ncurrent-context: ""\nusers: []\n',
    "indented lists": "---\nclusters:\n    # Mine\n    -   name: a\n        cluster: {server: b}\n",
    "flow lists": "clusters: [{name: a, cluster: {server: b}}]\n",
    "from Windows": "\ufeff" + THEIRS.replace("\n", "\r\n"),
    "no final newline": THEIRS.rstrip(),
}


@pytest.mark.parametrize("text", STARTS.values(), ids=STARTS)
def test_any_spelling_of_a_kubeconfig_takes_the_entry(config, text):
    before = loaded(written(config, text)) if ":" in text else {"clusters": {}}
    merge([written(config, text)], ENTRY)
    after = loaded(config)
    assert after["clusters"] == before["clusters"] | {"demo": ENTRY.cluster}
    assert after["users"]["demo"] == ENTRY.user
    assert config.read_text().count("#") == text.count("#")


def test_json_stays_json(config):
    theirs = as_document(replace(EMBEDDED, name="work"))
    merge([written(config, json.dumps(theirs))], ENTRY)
    assert json.loads(config.read_text())["users"] == theirs["users"] + as_document(ENTRY)["users"]


@pytest.mark.parametrize(
    "name", ["no", "y", "off", "null", "true", "1.30", "007", "1e3", "2030-01-01"]
)
def test_a_name_that_looks_like_another_type_stays_text(config, name):
    entry = replace(ENTRY, name=name)
    merge([config], entry)
    for data in (loaded(config), loaded(to_yaml(entry))):
        assert data["current-context"] == name
        assert data["contexts"][name] == {"cluster": name, "user": name}


def test_a_refresh_keeps_the_owners_settings_and_drops_what_would_clash(config):
    written(
        config,
        f"clusters:\n- name: demo\n  cluster:\n    server: {SERVER}\n"
        "    insecure-skip-tls-verify: true\n    proxy-url: http://proxy  # at work\n"
        "contexts:\n- {name: demo, context: {cluster: demo, user: demo, namespace: web}}\n"
        "users:\n- {name: demo, user: {token: old, client-key-data: old, as: viewer}}\n",
    )
    merge([config], ENTRY)
    data = loaded(config)
    assert data["clusters"]["demo"] == ENTRY.cluster | {"proxy-url": "http://proxy"}
    assert data["contexts"]["demo"]["namespace"] == "web"
    assert data["users"]["demo"] == ENTRY.user | {"as": "viewer"}
    assert "# at work" in config.read_text()


@pytest.mark.parametrize("change", [{"server": "https://elsewhere"}, {"ca": "renewed"}])
def test_the_address_or_the_ca_may_change(config, change):
    merge([config], ENTRY)
    merge([config], replace(ENTRY, **change))
    assert loaded(config)["clusters"]["demo"] == replace(ENTRY, **change).cluster


@pytest.mark.parametrize("sharing", ["*ours", "{<<: *ours}"])
def test_an_entry_that_shares_ours_through_an_anchor_keeps_its_values(config, sharing):
    ours = f"- name: demo\n  cluster: &ours {{server: '{SERVER}'}}\n"
    merge([written(config, f"clusters:\n{ours}- name: copy\n  cluster: {sharing}\n")], ENTRY)
    assert loaded(config)["clusters"] == {"demo": ENTRY.cluster, "copy": {"server": SERVER}}


def test_another_login_takes_our_key_out_of_the_file(config):
    merge([config], EMBEDDED)
    merge([config], replace(ENTRY, user="sso"))
    assert loaded(config)["contexts"]["demo"]["user"] == "sso"
    assert names(config)[2] == ["sso"]


def test_an_unknown_user_is_refused_with_the_known_ones(config):
    with pytest.raises(NotFound, match=r"(?s)no user 'oidc'.*Users there: sso\."):
        merge([config], replace(ENTRY, user="oidc"))
    assert config.read_text() == THEIRS


@pytest.mark.parametrize(
    ("kind", "body"),
    [("cluster", "{server: 'https://b'}"), ("context", "{cluster: b}"), ("user", "{token: b}")],
)
def test_somebody_elses_entry_of_our_name_is_not_overwritten(config, kind, body):
    text = f"{kind}s:\n- name: demo\n  {kind}: {body}\n"
    with pytest.raises(Conflict, match=f"kubectl config delete-{kind} demo"):
        merge([written(config, text)], ENTRY)
    assert config.read_text() == text


UNUSABLE = {
    b"users:\n- token: 'SECRET\n": "not valid YAML at line 3",
    b"token: SECRET\ntoken: SECRET2\n": "not valid YAML at line 2",
    b"kind: Config\n---\ntoken: SECRET\n": "not valid YAML",
    b"SECRET": "something other than a kubeconfig",
    b"kind: Pod\n": "something other than a kubeconfig",
    b"users: {a: SECRET}\n": "`users` is not a list",
    b"users: [{name: a, user: SECRET}]\n": "`users` is not a list",
    b"token: SECRET\xff\n": "not UTF-8",
}


@pytest.mark.parametrize(("content", "words"), UNUSABLE.items())
def test_a_file_that_is_not_understood_is_left_alone_and_not_quoted(config, content, words):
    config.write_bytes(content)
    with pytest.raises(KubewrightError, match=words) as caught:
        merge([config], ENTRY)
    assert "SECRET" not in str(caught.value)
    assert config.read_bytes() == content
    assert not config.with_name("config.lock").exists()


def test_an_entry_keeps_its_key_out_of_tracebacks():
    assert "a2V5" not in repr(EMBEDDED)
