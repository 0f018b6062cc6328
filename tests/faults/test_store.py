"""An unlucky store, under whole commands. Each ends in recovery or a clear error."""

import random
import threading
from pathlib import Path

import pytest

from kubewright.lifecycle.self_managed import etcd
from tests.cli.conftest import kw  # noqa: F401
from tests.cli.stores import mark_applied
from tests.clouds.aws.conftest import moto_server  # noqa: F401
from tests.clouds.managed.manifests import APPLY, write
from tests.e2e.users import User
from tests.fakes.ovh import Ovh
from tests.provider.conftest import wrapped
from tests.spec.samples import manifest


@pytest.fixture
def world(home, monkeypatch):
    """A user, and a cloud that builds quickly."""
    monkeypatch.chdir(home)
    user, cloud = wrapped(User(home), "quick_polls"), Ovh()
    user.environment |= cloud.environment
    write(cloud)
    yield user, cloud
    cloud.close()


@pytest.fixture
def s3(moto_server):  # noqa: F811
    moto_server.reset()
    return moto_server


def assert_settled(user):
    user.kubewright("apply", "-f", "c.yaml", "--detailed-exitcode")


@pytest.mark.binaries
@pytest.mark.parametrize("kind", ["directory", "s3"])
def test_of_two_applies_at_once_one_is_told_who_holds_the_lock(world, request, kind):
    user, cloud = world
    if kind == "s3":
        user.environment |= request.getfixturevalue("s3").environment
    begun, go_on = threading.Event(), threading.Event()
    cloud.on_write = lambda request: (begun.set(), go_on.wait(60))
    with user.start("kubewright", *APPLY.split()) as first:
        assert begun.wait(60)
        said = user.kubewright(*APPLY.split(), code=1).stderr
        go_on.set()
        assert first.wait(60) == 0
    assert f"{first.pid}" in said
    assert "apply" in said
    assert [each for each in cloud.history if each[0] == "create cluster"] == [
        ("create cluster", "shop")
    ]
    assert_settled(user)


@pytest.mark.binaries
@pytest.mark.parametrize("seed", [1, 2])
def test_s3_may_answer_500_and_503_before_or_after_it_has_written(world, s3, seed):
    user, cloud = world
    user.environment |= s3.environment
    dice, faults = random.Random(seed), [(500, "InternalError"), (503, "SlowDown")]
    s3.interfere = lambda call: dice.random() < 0.2 and (*dice.choice(faults), dice.random() < 0.5)
    first = user.kubewright(*APPLY.split(), code=None)
    assert first.returncode == 0 or "is failing" in first.stderr, first.stderr
    s3.interfere = lambda call: None
    user.kubewright(*APPLY.split())
    assert len(cloud.state()["pools"]) == 1
    assert_settled(user)


@pytest.mark.binaries
def test_a_full_disk_is_named_and_the_store_stays_whole(world):
    user, cloud = world
    write(cloud, pool={"maxSize": 5})
    Path("c.yaml").rename("more.yaml")
    write(cloud)
    script = f"""set -e; mkdir disk; mount -t tmpfs -o size=256k none disk
        export KUBEWRIGHT_STATE=file://$PWD/disk; kubewright {APPLY}
        cat /dev/zero > disk/filler 2>/dev/null || true
        if kubewright apply -f more.yaml --yes; then exit 9; fi
        kubewright apply -f c.yaml --detailed-exitcode
        rm disk/filler; kubewright apply -f more.yaml --yes
        kubewright apply -f more.yaml --detailed-exitcode"""
    said = user.run("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script).stderr
    assert "Cannot write to the state store" in said
    assert "No space left on device" in said
    assert cloud.state()["pools"]["pool"]["bounds"] == (1, 5)


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("cluster.json", "get cluster demo"),
        ("keys/keyring.json", "credential --name demo"),
        ("keys/keyring.json", "get certificates demo"),
        ("authority.crt", "export kubeconfig demo"),
        ("services/*", "update cluster demo"),
    ],
)
def test_a_truncated_file_is_named_and_none_of_it_is_shown(kw, home, path, command, share):  # noqa: F811
    source = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"
    kw("create -f -", manifest(f"services: {{a: {{manifests: [{source}]}}}}"))
    mark_applied("demo")
    (file,) = (home / ".local/share/kubewright/state/demo").glob(path)
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * share)])
    said = kw.refuses(command)
    assert "damaged" in said
    assert "BEGIN" not in said


def test_a_truncated_backup_hides_no_other(kw, home):  # noqa: F811
    kw("create -f -", manifest())
    cluster, snapshot = mark_applied("demo"), Path("snapshot")
    snapshot.write_bytes(b"data")
    settings, now = etcd.settings(cluster), cluster.context.clock.now()
    keys = dict(cluster.keyring.encryption_keys)
    whole, cut = (
        cluster.machine_backups.add(settings, reason, now, "1.34.3", {"main": snapshot}, keys)
        for reason in ("manual", "scheduled")
    )
    (home / ".local/share/kubewright/state/demo/backups" / cut.path / "backup.json").write_text("{")
    listed = kw.run("backup list demo")
    assert (listed.code, whole.name in listed.out, cut.name in listed.out) == (0, True, False)
    assert f"{cut.path}/backup.json is damaged" in listed.err
    assert "discards every change" in kw.reads(f"backup restore {whole.name} --name demo")
    assert "is damaged" in kw.refuses(f"backup restore {cut.name} --name demo")
