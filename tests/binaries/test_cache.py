import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubewright.binaries import conda
from kubewright.binaries.cache import cached
from kubewright.clouds.local import node_binaries
from kubewright.clouds.local.setup import fetch
from kubewright.errors import InvalidInput
from kubewright.events import ignore


def test_callers_at_the_same_time_fill_a_directory_once_and_see_it_whole(cache):
    fills = []

    def fill(directory):
        fills.append(directory)
        time.sleep(0.05)
        (directory / "file").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: (cached("a/b", fill) / "file").read_text(), range(4)))
    assert (seen, fills) == (["whole"] * 4, [cache / "a/b"])


def test_an_interrupted_fill_starts_again_from_nothing():
    def interrupted(directory):
        (directory / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("a", interrupted)
    directory = cached("a", lambda directory: (directory / "whole").touch())
    assert [file.name for file in directory.glob("[a-z]*")] == ["whole"]


@pytest.fixture
def downloads(monkeypatch):
    """What `fetch` asks conda-forge for.

    It gets empty directories, and nothing from anywhere else.
    """
    asked = []
    monkeypatch.setattr(conda, "_install", lambda specs, prefix: asked.extend(specs))
    monkeypatch.setattr(node_binaries, "distribution_binaries", lambda *_: {})
    monkeypatch.setattr(node_binaries, "busybox", lambda *_: None)
    monkeypatch.setattr("kubewright.clouds.local.images.busybox_archive", lambda *_: None)
    return asked


def test_one_fetch_serves_every_spelling_of_the_version(downloads):
    fetch("1.34", ignore)
    assert {"kubernetes-server==1.34.3", "etcd==3.4.16"} <= set(downloads)
    downloads.clear()
    for spelling in (None, "1.34", "v1.34", "1.34.3", "v1.34.3"):
        fetch(spelling, ignore)
    assert downloads == []
    fetch("1.33", ignore)
    assert downloads == [f"kubernetes-{part}==1.33.4" for part in ("server", "node", "client")]


@pytest.mark.parametrize("version", ["1.34.2", "1.3", "latest", "../1.34"])
def test_an_unsupported_version_lists_the_supported_and_fetches_nothing(downloads, cache, version):
    with pytest.raises(InvalidInput, match=r"1\.33\.4, 1\.34\.3"):
        fetch(version, ignore)
    assert downloads == []
    assert not cache.exists()
