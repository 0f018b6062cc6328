"""Choosing a store, and what is particular to one in a directory."""

import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from kubewright.errors import KubewrightError
from kubewright.store.address import choose
from kubewright.store.cluster import CA_CERTIFICATE
from kubewright.store.keys import KEYRING
from kubewright.store.state import open_state
from kubewright.store.status import ClusterStatus


def test_the_argument_wins_then_our_variable_then_kops(monkeypatch, home):
    assert choose(None) == f"file://{home}/.local/share/kubewright/state"
    monkeypatch.setenv("KOPS_STATE_STORE", "s3://kops")
    monkeypatch.setenv("KUBEWRIGHT_STATE", "")
    assert choose(None) == "s3://kops"
    monkeypatch.setenv("KUBEWRIGHT_STATE", "s3://ours")
    assert (choose(None), choose("gs://given")) == ("s3://ours", "gs://given")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("s3://bucket/", "s3://bucket"),
        (" S3://bucket//a/b//\r\n", "s3://bucket/a/b"),
        ("az://container/a/", "az://container/a"),
        ("file://{home}/a/../my state/", "file://{home}/my state"),
        ("file://~/state", "file://{home}/state"),
        ("file://state", "file://{home}/state"),
        ("file://./state", "file://{home}/state"),
    ],
)
def test_an_address_has_one_spelling(given, expected, home, monkeypatch):
    monkeypatch.chdir(home)
    assert choose(given.format(home=home)) == expected.format(home=home)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("my-bucket", "Did you mean s3://my-bucket?"),
        ("gs:/my-bucket", "Did you mean gs://my-bucket?"),
        ("/no/such/state", "Did you mean file:///no/such/state?"),
        ("~/state", "Did you mean file://{home}/state?"),
        ("https://example.com", "https://, which is not supported"),
        ("s3://", "names nothing"),
        ("file://", "names nothing"),
        ("s3://bucket/../other", "plain path"),
        ("s3://key:hunter2@bucket", "Credentials and options come from the environment"),
        ("az://container/a?sig=hunter2", "Credentials and options come from the environment"),
    ],
)
def test_a_bad_address_is_refused_with_the_fix(given, expected, home):
    with pytest.raises(KubewrightError) as refusal:
        open_state(given)
    assert expected.format(home=home) in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_bad_address_names_its_variable(monkeypatch):
    monkeypatch.setenv("KOPS_STATE_STORE", "my-bucket")
    with pytest.raises(KubewrightError, match="in KOPS_STATE_STORE"):
        open_state()


def test_reading_creates_nothing(home):
    state = open_state()
    demo = state.cluster("demo")
    assert (state.names(), demo.find(), demo.read_file(KEYRING)) == ([], None, None)
    assert (demo.made_by_kops(), demo.kops_documents()) == (False, [])
    assert list(home.iterdir()) == []


def test_only_the_owner_can_read_the_store_and_delete_empties_it():
    state = open_state()
    demo = state.cluster("demo")
    demo.create([], ClusterStatus())
    demo.write_file(KEYRING, b"keys")
    root = Path(state.url.removeprefix("file://"))
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in [root, *root.rglob("*")]}
    assert modes == {(True, 0o700), (False, 0o600)}
    (root / "demo/keys/.draft-of-a-killed-write").touch()
    demo.delete()
    assert list(root.iterdir()) == []


def test_a_file_in_place_of_the_directory_is_explained(tmp_path):
    (tmp_path / "state").touch()
    with pytest.raises(KubewrightError, match=r"Cannot read the state store .*Not a directory"):
        open_state(f"file://{tmp_path}/state").names()


def test_a_store_of_format_1_keeps_opening(tmp_path):
    """Never regenerate the fixture: it stands for the stores that users already have."""
    shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "state")
    demo = open_state(f"file://{tmp_path}/state").cluster("demo")
    record = demo.read()
    assert (record.id, record.generation) == ("0123456789abcdef0123456789abcdef", 2)
    assert record.created == datetime(2020, 1, 1, tzinfo=UTC)
    assert record.status == ClusterStatus({"kubernetes": "1.34.3"})
    assert record.documents[1]["spec"]["maxSize"] == 2
    assert [earlier.documents for earlier in demo.history()] == [record.applied]
    assert demo.read_file(CA_CERTIFICATE) == b"The authority's certificate.\n"
    with demo.lock("apply"):
        assert demo.update(record, documents=record.applied).generation == 3


def test_a_directory_store_loads_no_heavy_library():
    script = (
        "import sys; from kubewright.store.state import open_state;"
        "open_state().cluster('demo').find();"
        "print({'pydantic', 'obstore', 'filelock', 'botocore', 'ruamel'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
