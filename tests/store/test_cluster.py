"""What a store does, in a directory and in a bucket alike."""

import json
import re
from dataclasses import replace

import pytest

from kubewright import __version__
from kubewright.errors import Conflict, InvalidInput, KubewrightError, NotFound
from kubewright.store.cluster import CA_CERTIFICATE
from kubewright.store.keys import KEYRING
from kubewright.store.status import ClusterStatus

ONE = [{"kind": "Cluster", "spec": {"size": 1, "note": "größe"}}]
TWO = [{"kind": "Cluster", "spec": {"size": 2}}]
STATUS = ClusterStatus({"kubernetes": "1.34.3"})


def everything(blobs):
    return {path: blobs.read(path).content for f in blobs.directories() for path in blobs.files(f)}


def test_a_created_cluster_is_read_back(state, demo, url, clock):
    assert (demo.find(), state.names()) == (None, [])
    record = demo.create(ONE, STATUS)
    assert record == demo.read()
    assert (record.name, record.generation, record.created) == ("demo", 1, clock.now())
    assert (record.documents, record.status, record.applied) == (ONE, STATUS, None)
    assert re.fullmatch("[0-9a-f]{32}", record.id)
    assert (state.names(), demo.url, demo.history()) == (["demo"], f"{url}/demo", [])


def test_a_missing_cluster_says_where_it_looked_and_what_is_there(state, demo, url):
    with pytest.raises(NotFound, match="no clusters"):
        demo.read()
    state.cluster("prod").create(ONE, ClusterStatus())
    with pytest.raises(NotFound, match=f"no cluster demo in {url}.\nClusters there: prod."):
        demo.read()


def test_a_name_is_created_once(demo, url):
    first = demo.create(ONE, STATUS)
    with pytest.raises(Conflict, match=f"already exists at {url}/demo"):
        demo.create(TWO, STATUS)
    assert demo.read() == first


def test_a_name_that_is_a_path_is_refused(state):
    with pytest.raises(InvalidInput, match="is a path"):
        state.cluster("../demo")


def test_only_new_documents_start_a_generation(demo):
    first = demo.create(ONE, STATUS)
    built = demo.update(first, applied=ONE, status=ClusterStatus({"etcd": "3.6.0"}))
    assert (built.generation, built.documents, demo.history()) == (1, ONE, [])
    second = demo.update(built, documents=TWO)
    third = demo.update(second, documents=ONE, status=ClusterStatus({}))
    assert (second.generation, second.applied, second.status) == (2, ONE, built.status)
    assert (third.generation, third.id, third.status) == (3, first.id, ClusterStatus())
    assert (demo.read(), demo.history()) == (third, [built, second])


def test_an_update_that_changes_nothing_writes_nothing(demo, blobs, monkeypatch):
    record = demo.create(ONE, STATUS)
    for write in ("write", "create", "replace"):
        monkeypatch.delattr(type(blobs), write)
    reordered = [dict(reversed(ONE[0].items()))]
    assert demo.update(record, documents=reordered, status=replace(STATUS)) == record


def test_true_is_not_one(demo):
    record = demo.update(demo.create([{"a": 1}], ClusterStatus()), documents=[{"a": True}])
    assert record.documents[0]["a"] is True


def test_a_stale_record_is_refused(demo):
    first = demo.create(ONE, STATUS)
    latest = demo.update(first, applied=ONE)
    with pytest.raises(Conflict, match="changed"):
        demo.update(first, documents=TWO)
    assert demo.read() == latest
    demo.delete()
    with pytest.raises(Conflict, match="changed"):
        demo.update(latest, documents=TWO)
    assert demo.create(ONE, STATUS).id != first.id


def test_a_writer_that_slips_in_during_an_update_wins(demo, blobs, monkeypatch):
    record = demo.create(ONE, STATUS)
    write = type(blobs).write

    def overtaken(*arguments):
        write(*arguments)
        demo.update(record, applied=ONE)

    monkeypatch.setattr(type(blobs), "write", overtaken)
    with pytest.raises(Conflict):
        demo.update(record, documents=TWO)
    assert (demo.read().documents, demo.read().applied, demo.history()) == (ONE, ONE, [])


def test_a_write_that_is_sent_twice_is_no_conflict(demo, blobs, monkeypatch):
    for name in ("create", "replace"):
        write = getattr(type(blobs), name)
        monkeypatch.setattr(type(blobs), name, lambda *a, write=write: write(*a) and write(*a))
    with demo.lock("apply"):
        assert demo.update(demo.create(ONE, STATUS), documents=TWO).generation == 2
    assert blobs.read("demo/lock.json") is None


def test_files(demo):
    assert demo.read_file(KEYRING) is None
    assert demo.create_file(KEYRING, b"first")
    assert not demo.create_file(KEYRING, b"second")
    assert demo.read_file(KEYRING) == b"first"
    demo.write_file(KEYRING, b"")
    assert demo.read_file(KEYRING) == b""
    assert not demo.create_file(KEYRING, b"third")


@pytest.mark.parametrize("path", ["../other/x", "/x", "", "cluster.json", "config", "history/1"])
def test_files_stay_in_the_directory_and_off_the_stores_own(demo, path):
    with pytest.raises(ValueError, match="outside"):
        demo.write_file(path, b"")


def test_delete_removes_one_cluster_only(state, demo, blobs):
    state.cluster("demo-2").create(ONE, STATUS)
    before = everything(blobs)
    with demo.lock("delete"):
        demo.update(demo.create(ONE, STATUS), documents=TWO)
        demo.write_file(KEYRING, b"keys")
        demo.delete()
    assert (everything(blobs), blobs.directories()) == (before, ["demo-2"])


def test_a_killed_delete_can_be_run_again(demo, blobs, monkeypatch):
    demo.create(ONE, STATUS)
    demo.write_file(CA_CERTIFICATE, b"certificate")
    demo.write_file(KEYRING, b"keys")
    remove = type(blobs).remove

    def killed(self, path):
        if path.endswith(KEYRING):
            raise KeyboardInterrupt
        remove(self, path)

    with monkeypatch.context() as patch:
        patch.setattr(type(blobs), "remove", killed)
        with pytest.raises(KeyboardInterrupt):
            demo.delete()
    assert demo.find()
    demo.delete()
    assert blobs.directories() == []


def test_a_directory_of_other_files_is_neither_used_nor_emptied(state, demo, blobs):
    blobs.write("demo/thesis.txt", b"years of work")
    with pytest.raises(Conflict, match=r"thesis\.txt"):
        demo.create(ONE, STATUS)
    demo.delete()
    assert (state.names(), everything(blobs)) == ([], {"demo/thesis.txt": b"years of work"})


def test_a_copied_directory_is_not_a_second_cluster(state, demo, blobs):
    demo.create(ONE, STATUS)
    blobs.write("copy/cluster.json", blobs.read("demo/cluster.json").content)
    with pytest.raises(KubewrightError, match="record of cluster demo"):
        state.cluster("copy").read()


def attempts(cluster):
    return [
        cluster.find,
        cluster.read,
        cluster.delete,
        lambda: cluster.create(ONE, STATUS),
        lambda: cluster.update(None, documents=TWO),
        lambda: cluster.write_file(KEYRING, b""),
        lambda: cluster.create_file(KEYRING, b""),
        lambda: cluster.lock("apply").__enter__(),
    ]


def test_a_cluster_of_kops_is_read_and_never_written(state, demo, blobs):
    blobs.write("demo/config", b"cluster")
    blobs.write("demo/instancegroup/nodes", b"nodes")
    blobs.write("demo/instancegroup/control-plane", b"control plane")
    blobs.write("demo/secrets/admin", b"secret")
    before = everything(blobs)
    assert (state.names(), demo.made_by_kops()) == (["demo"], True)
    assert demo.kops_documents() == [b"cluster", b"control plane", b"nodes"]
    for attempt in attempts(demo):
        with pytest.raises(KubewrightError, match=r"kOps.*read-only"):
            attempt()
    with pytest.raises(Conflict):
        demo.create(ONE, STATUS)
    assert everything(blobs) == before


def test_a_newer_format_is_refused_with_both_versions(state, demo, blobs):
    blobs.write("demo/cluster.json", json.dumps({"format": 3, "writtenBy": "9.1.0"}).encode())
    before = everything(blobs)
    expected = f"(?s)format 3.*9.1.0.*{__version__}.*format 2.*Install that version"
    for attempt in attempts(demo):
        with pytest.raises(KubewrightError, match=expected):
            attempt()
    assert (state.names(), everything(blobs)) == (["demo"], before)


@pytest.mark.parametrize("content", [b"", b'{"format": 1', b"[]", b'{"format": 1}', b"\xff\xfe\0"])
def test_a_damaged_record_is_named(demo, blobs, url, content):
    blobs.write("demo/cluster.json", content)
    with pytest.raises(KubewrightError, match=f"(?s){url}/demo/cluster.json is damaged.*history"):
        demo.read()
