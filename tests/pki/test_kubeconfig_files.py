"""Which file is written, and what is kept of it: links, permissions and kubectl's lock."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from kubewright.errors import Conflict, KubewrightError
from kubewright.pki.kubeconfig import to_yaml
from kubewright.pki.kubeconfig_file import (
    current_context,
    exposing_key,
    kubeconfig_paths,
    merge,
    remove,
)
from tests.fakes.clock import FakeClock
from tests.pki.kubeconfigs import EMBEDDED, ENTRY, SERVER, THEIRS, loaded, names, written


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("flag", "variable", "expected"),
    [
        (None, "", ["~/.kube/config"]),
        (None, ":a::b:a", ["a", "b"]),
        (None, "~/a", ["~/a"]),
        (None, "~no-such-user/a", ["~no-such-user/a"]),
        ("c:d", "a:b", ["c:d"]),
    ],
)
def test_the_flag_comes_before_the_variable(home, monkeypatch, flag, variable, expected):
    monkeypatch.setenv("KUBECONFIG", variable)
    assert kubeconfig_paths(flag) == [Path(name.replace("~/", f"{home}/")) for name in expected]


def test_the_first_file_to_set_a_current_context_wins(tmp_path):
    texts = {"a": 'current-context: ""', "b": THEIRS, "c": to_yaml(ENTRY)}
    paths = [tmp_path / "none", *(written(tmp_path / name, text) for name, text in texts.items())]
    assert current_context(paths) == "work"
    assert current_context(paths[:2]) is None


@pytest.mark.parametrize(("existing", "chosen"), [("", "c"), ("b", "b"), ("ab", "a")])
def test_a_new_entry_goes_to_the_first_file_that_exists_or_else_the_last(home, existing, chosen):
    for name in existing:
        written(home / name)
    assert merge([home / name for name in "abc"], ENTRY) == home / chosen
    assert [path.name for path in home.iterdir() if path.read_text() != THEIRS] == [chosen]


def test_an_entry_is_refreshed_in_the_file_that_has_it(tmp_path):
    first, second = written(tmp_path / "a"), written(tmp_path / "b", to_yaml(EMBEDDED))
    assert merge([first, second], ENTRY) == second
    assert first.read_text() == THEIRS.replace("context: work", "context: demo")
    assert loaded(second)["users"] == {"demo": ENTRY.user}


def test_a_login_may_be_in_another_file(tmp_path):
    first, second = written(tmp_path / "a", ""), written(tmp_path / "b")
    merge([first, second], replace(ENTRY, user="sso"))
    assert names(first) == [["demo"], ["demo"], []]
    assert second.read_text() == THEIRS


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_stays_and_the_file_behind_it_changes(tmp_path, exists):
    real, link = tmp_path / "dotfiles/config", tmp_path / "link"
    link.symlink_to(written(real) if exists else real)
    merge([link, real], ENTRY)
    assert "demo" in loaded(real)["clusters"]
    assert remove([link, real], "demo", SERVER) == [link]
    assert link.readlink() == real
    assert "demo" not in real.read_text()


def test_a_new_file_and_its_directory_are_private(home):
    path = merge(kubeconfig_paths(None), EMBEDDED)
    assert (mode(path), mode(path.parent)) == (0o600, 0o700)
    assert list((home / ".kube").iterdir()) == [path]


@pytest.mark.parametrize(
    ("permissions", "entry", "exposed"),
    [(0o600, EMBEDDED, False), (0o640, EMBEDDED, True), (0o644, ENTRY, False)],
)
def test_permissions_stay_and_a_readable_key_is_noticed(tmp_path, permissions, entry, exposed):
    path = written(tmp_path / "config")
    path.chmod(permissions)
    merge([path], entry)
    assert mode(path) == permissions
    assert exposing_key([path], "demo") == (path if exposed else None)


def test_root_leaves_the_file_to_its_owner(tmp_path):
    path = written(tmp_path / "config")
    try:
        os.chown(path, 4321, 4321)
    except OSError:
        pytest.skip("only the real root can give a file away")
    merge([path], ENTRY)
    assert (path.stat().st_uid, path.stat().st_gid) == (4321, 4321)


PROBLEMS = {
    "a directory": (Path.mkdir, "not a regular file"),
    "a pipe or a device": (os.mkfifo, "not a regular file"),
    "a loop of links": (lambda path: path.symlink_to(path), "symbolic links"),
    "a file for a directory": (lambda path: path.parent.rmdir() or path.parent.touch(), "exists"),
}


@pytest.mark.parametrize(("make", "words"), PROBLEMS.values(), ids=PROBLEMS)
def test_only_a_regular_file_is_written(tmp_path, make, words):
    path = tmp_path / "folder/config"
    path.parent.mkdir()
    make(path)
    with pytest.raises(KubewrightError, match=rf"(?s){words}.*--kubeconfig"):
        merge([path], ENTRY)
    assert not path.is_file()


def test_kubectls_lock_is_waited_for_and_never_broken(tmp_path):
    path, lock = written(tmp_path / "config"), written(tmp_path / "config.lock", "")
    clock = FakeClock()
    with pytest.raises(Conflict, match=f"remove {lock}"):
        merge([path], ENTRY, clock=clock)
    assert clock.elapsed == pytest.approx(5)
    assert lock.exists()
    assert path.read_text() == THEIRS


def test_writers_at_the_same_time_lose_no_entry(tmp_path):
    path, desired = tmp_path / "config", list("abcd")
    with ThreadPoolExecutor(len(desired)) as pool:
        list(pool.map(lambda name: merge([path], replace(ENTRY, name=name)), desired))
    assert list(map(sorted, names(path))) == [desired] * 3
