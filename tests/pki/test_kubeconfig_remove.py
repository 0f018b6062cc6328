from dataclasses import replace

import pytest

from kubewright.pki.kubeconfig import to_yaml
from kubewright.pki.kubeconfig_file import merge, remove
from tests.pki.kubeconfigs import ENTRY, SERVER, THEIRS, loaded, names, written


@pytest.fixture
def config(tmp_path):
    return written(tmp_path / "config")


def test_removal_undoes_a_merge_to_the_byte(config):
    merge([config], ENTRY, make_current=False)
    assert remove([config], "demo", SERVER) == [config]
    assert config.read_text() == THEIRS


def test_a_current_context_that_is_gone_is_unset(config):
    merge([config], ENTRY)
    remove([config], "demo", SERVER)
    assert config.read_text() == THEIRS.replace("context: work", "context: ''")


def test_the_heading_of_the_next_entry_stays_above_it(config):
    ours = f"- name: demo\n  cluster:\n    server: {SERVER}\n"
    first, last = (f"# ---\n# {name}\n# ---\n- name: {name}\n  cluster: {{}}\n" for name in "ab")
    remove([written(config, f"clusters:\n{first}{ours}{last}")], "demo", SERVER)
    assert config.read_text() == f"clusters:\n{first}{last}"


@pytest.mark.parametrize("heading", ["", "# Mine\n", "\n", "\n  # Mine\n\n"])
def test_removing_the_last_entry_leaves_a_file_that_takes_another(config, heading):
    text = to_yaml(ENTRY).replace("\n- name", f"\n{heading}- name")
    remove([written(config, text)], "demo", SERVER)
    assert names(config) == [[], [], []]
    merge([config], ENTRY)
    assert names(config) == [["demo"]] * 3
    assert config.read_text().count("#") == text.count("#")


def test_another_cluster_of_the_same_name_stays(config):
    merge([config], ENTRY)
    before = config.read_text()
    assert remove([config], "demo", "https://elsewhere") == []
    assert config.read_text() == before


def test_a_login_that_is_not_ours_stays(config):
    merge([config], replace(ENTRY, user="sso"))
    remove([config], "demo", SERVER)
    assert names(config) == [["work"], ["work"], ["sso"]]


def test_our_user_stays_while_another_context_logs_in_with_it(config):
    merge([config], ENTRY)
    merge([config], replace(ENTRY, name="other", user="demo"))
    remove([config], "demo", SERVER)
    assert names(config) == [["work", "other"], ["work", "other"], ["sso", "demo"]]


def test_every_file_that_has_the_cluster_loses_it(tmp_path):
    name_conflict = to_yaml(replace(ENTRY, server="https://elsewhere"))
    texts = {"a": to_yaml(ENTRY), "b": name_conflict, "c": to_yaml(ENTRY)}
    a, b, c = paths = [written(tmp_path / name, text) for name, text in texts.items()]
    assert remove(paths, "demo", SERVER) == [a, c]
    assert names(a) == names(c) == [[], [], []]
    assert b.read_text() == name_conflict


def test_parts_in_different_files_go_together(tmp_path):
    context = "contexts: [{name: demo, context: {cluster: demo, user: demo}}]\n"
    paths = [
        written(tmp_path / "a", f"{context}current-context: demo\n"),
        written(tmp_path / "b", f"clusters: [{{name: demo, cluster: {{server: '{SERVER}'}}}}]\n"),
        written(tmp_path / "c", "users: [{name: demo, user: {token: t}}]\n"),
    ]
    assert remove(paths, "demo", SERVER) == paths
    assert [names(path) for path in paths] == [[[], [], []]] * 3
    assert loaded(paths[0])["current-context"] == ""


def test_a_missing_kubeconfig_is_not_created(home):
    assert remove([home / ".kube/config"], "demo", SERVER) == []
    assert list(home.iterdir()) == []
