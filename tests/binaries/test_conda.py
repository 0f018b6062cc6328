"""The real installer, against a channel of one package that the test serves."""

import hashlib
import json
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kubewright.binaries import conda
from kubewright.binaries.image_archives import add_file
from kubewright.errors import KubewrightError
from kubewright.events import Finished, Started, ignore

ARCHIVE = "tool-1.0-0.tar.bz2"
RECORD = {"name": "tool", "version": "1.0", "build": "0", "build_number": 0, "subdir": "noarch"}


def pack(directory, binary):
    paths = {"paths_version": 1, "paths": [{"_path": "bin/tool", "path_type": "hardlink"}]}
    with tarfile.open(directory / ARCHIVE, "w:bz2") as tar:
        add_file(tar, "info/index.json", json.dumps(RECORD).encode())
        add_file(tar, "info/paths.json", json.dumps(paths).encode())
        add_file(tar, "bin/tool", binary, 0o755)
    return hashlib.sha256((directory / ARCHIVE).read_bytes()).hexdigest()


@pytest.fixture
def channel(tmp_path, monkeypatch):
    directory = tmp_path / "channel/noarch"
    directory.mkdir(parents=True)
    index = {"packages": {ARCHIVE: RECORD | {"sha256": pack(directory, b"genuine")}}}
    (directory / "repodata.json").write_text(json.dumps(index))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(conda, "CHANNEL", f"http://127.0.0.1:{server.server_port}/channel")
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield directory
        server.shutdown()


def test_a_package_is_fetched_on_first_use_only(channel):
    events = []
    prefix = conda.conda_prefix("tool", "1.0", events.append)
    assert (prefix / "bin/tool").read_bytes() == b"genuine"
    (channel / "repodata.json").unlink()
    assert conda.conda_prefix("tool", "1.0", events.append) == prefix
    assert events == [Started("Fetching tool 1.0"), Finished("Fetching tool 1.0", True)]


def test_a_package_with_another_checksum_is_not_installed(channel, cache):
    pack(channel, b"damaged")
    with pytest.raises(KubewrightError, match="Could not fetch tool==1"):
        conda.conda_prefix("tool", "1.0", ignore)
    assert not list(cache.glob("conda/*/bin"))


def test_a_download_that_is_cut_short_is_made_again_by_the_next_run(channel):
    whole = (channel / ARCHIVE).read_bytes()
    (channel / ARCHIVE).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(KubewrightError, match="Could not fetch tool==1"):
        conda.conda_prefix("tool", "1.0", ignore)
    (channel / ARCHIVE).write_bytes(whole)
    assert (conda.conda_prefix("tool", "1.0", ignore) / "bin/tool").read_bytes() == b"genuine"


def test_a_version_that_the_channel_lacks_is_named(channel):
    with pytest.raises(KubewrightError, match=r"Could not fetch tool==2\.0"):
        conda.conda_prefix("tool", "2.0", ignore)


def test_without_the_channel_the_error_says_how_to_work_offline(channel):
    (channel / "repodata.json").unlink()
    with pytest.raises(KubewrightError, match="Could not fetch tool==1") as caught:
        conda.conda_prefix("tool", "1.0", ignore)
    assert "run `kubewright fetch` first" in caught.value.fix
