"""Format 2: the migration to it, its key's rotation and wrapping, and life without the key."""

import itertools
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from kubewright.lifecycle import store_protection
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster
from kubewright.lifecycle.stored import renderings
from kubewright.store.disk import DiskBlobs
from kubewright.store.state import open_state
from tests.cli.conftest import kw  # noqa: F401
from tests.promises.first_release import first_release
from tests.secrets import age_identity, files_with
from tests.spec.samples import manifest

SECRET = "correct-horse-battery"


class Killed(BaseException):
    pass


def with_secrets(number, more=""):
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}
    services = {"a": {"manifests": [body | {"stringData": {"a": f"{SECRET}{number}"}}]}}
    assets = [{"path": "/srv/a", "content": SECRET}]
    return manifest(f"services: {json.dumps(services)}\nfileAssets: {json.dumps(assets)}\n{more}")


def everything(url):
    store = open_state(url).cluster("demo")
    records = [*store.history(), store.read()]
    objects = renderings.stored(store, records[-1], "a").objects
    return [each.documents for each in records], objects


def killed_at_each_write(source, monkeypatch, work):
    """Yield a copy of the store for each write that `work` is killed at, and a last whole one."""
    for limit in itertools.count():
        copy, writes = shutil.copytree(source, f"{source}-{limit}"), itertools.count()

        def dying(real, limit=limit, writes=writes):
            def method(self, *arguments):
                if next(writes) >= limit:
                    raise Killed
                return real(self, *arguments)

            return method

        with monkeypatch.context() as patch:
            for name in ("_put", "remove"):
                patch.setattr(DiskBlobs, name, dying(getattr(DiskBlobs, name)))
            try:
                work(f"file://{copy}")
                is_whole = True
            except Killed:
                is_whole = False
        yield Path(copy)
        if is_whole:
            assert limit > 4
            return


@pytest.mark.binaries
def test_a_migration_that_is_killed_at_any_write_finishes_when_run_again(tmp_path, monkeypatch):
    def cluster(url):
        return desired_cluster(Context(open_state(url)), "demo", None)

    def migrate(url):
        store_protection.migrated(cluster(url))

    old, source = first_release(tmp_path / "old"), tmp_path / "state"
    for number, verb in enumerate(("create", "replace", "replace")):
        command = [*old, verb, "-f-", "--state", f"file://{source}"]
        subprocess.run(command, input=with_secrets(number), text=True, check=True)
    before = everything(f"file://{source}")
    assert len(files_with(SECRET, source)) > 3

    for copy in killed_at_each_write(source, monkeypatch, migrate):
        url = f"file://{copy}"
        assert everything(url) == before
        assert store_protection.plan_protection(cluster(url)) or not files_with(SECRET, copy)
        migrate(url)
        assert (everything(url), files_with(SECRET, copy)) == (before, [])
        assert store_protection.plan_protection(cluster(url)) == []
    refusal = subprocess.run([*old, "get", "all", "demo", "--state", url], capture_output=True)
    assert b"has store format 2" in refusal.stderr


def test_a_rotation_of_the_store_key_survives_a_kill_at_any_write(kw, tmp_path, monkeypatch):  # noqa: F811
    def rotate(url):
        open_state(url).cluster("demo").key_files.rotate_store_key()

    source = tmp_path / "state"
    for number, verb in enumerate(("create", "replace")):
        kw(f"{verb} -f - --state file://{source}", with_secrets(number))
    before, leaked = everything(f"file://{source}"), (source / "demo/keys/store.json").read_text()
    for copy in killed_at_each_write(source, monkeypatch, rotate):
        assert everything(f"file://{copy}") == before
        rotate(f"file://{copy}")
        assert everything(f"file://{copy}") == before
        assert files_with(*json.loads(leaked)["keys"], copy) == []


def test_without_its_key_a_record_can_be_read_and_deleted_but_not_written(kw):  # noqa: F811
    kw("create -f -", with_secrets(0))
    shutil.rmtree(open_state().cluster("demo").url.removeprefix("file://") + "/keys")
    assert "demo" in kw.reads("get clusters")
    assert SECRET not in kw.reads("get all demo -o yaml")
    for command in ("edit cluster demo --set spec.kubelet.maxPods=9", "update cluster demo --yes"):
        assert "keys of the cluster demo are missing" in kw.refuses(command)
    assert "keys of the cluster demo are missing" in kw.refuses("replace -f -", with_secrets(1))
    kw("delete cluster demo --yes")


@pytest.mark.binaries
def test_any_age_recipient_unwraps_the_keys_and_a_stranger_cannot(kw, tmp_path, monkeypatch):  # noqa: F811
    recipients = {name: age_identity(name) for name in ("first", "second", "stranger")}
    spec = f"keyring: {{ageRecipients: [{recipients['first']}, {recipients['second']}]}}"
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", "stranger")
    assert "You cannot unwrap" in kw.run("create -f -", with_secrets(0, spec)).err
    assert open_state().names() == []
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", "first")
    kw("create -f -", with_secrets(0, spec))
    for name in recipients:
        monkeypatch.setenv("SOPS_AGE_KEY_FILE", name)
        assert (SECRET in kw("get all demo -o yaml")) == (name != "stranger")
    identity = Path("first").read_text().split()[-1]
    assert identity not in kw.refuses(
        "render -f -", manifest(f"keyring: {{ageRecipients: [{identity}]}}")
    )
