import shutil
import subprocess

import pytest

from kubewright.binaries import host_releases
from kubewright.binaries.host_releases import HostRelease
from kubewright.errors import KubewrightError

POLICY = "tool:\n  Installed: (none)\n  Candidate: 1:{}~ds1-1\n  Version table:\n"


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """The only directory on PATH."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    (tmp_path / "lists").mkdir()
    monkeypatch.setattr(host_releases, "_APT_LISTS", tmp_path / "lists")
    return tmp_path / "bin"


@pytest.fixture
def version():
    """That of bash, which stands for the program."""
    script = 'IFS=.; echo "${BASH_VERSINFO[*]:0:3}"'
    return subprocess.check_output(["/bin/bash", "-c", script], text=True).strip()


def release(version):
    return HostRelease("tool", version.partition(".")[0] + ".", ("tool",), (("tool",),))


def script(file, text):
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


def test_a_copy_outlasts_the_hosts_own(on_path, version):
    shutil.copy("/bin/bash", on_path / "tool")
    assert release("99.0.0").offered() is None
    assert release(version).offered() == version
    (on_path / "tool").unlink()
    assert release(version).offered() is None
    assert (release(version).directory(version) / "tool").is_file()


def test_a_pinned_version_that_has_gone_is_named(on_path):
    with pytest.raises(KubewrightError, match=r"needs tool 5\.0\.99"):
        release("5.0.99").directory("5.0.99")


def test_a_wrapper_script_is_not_copied(on_path):
    script(on_path / "tool", "echo 5.1.0")
    assert release("5.1.0").offered() is None


def test_apt_is_asked_once_and_a_failed_download_means_no_offer(on_path, version, monkeypatch):
    script(on_path / "apt-cache", f"echo >> {on_path}/asked; printf '{POLICY.format(version)}'")
    assert release(version).offered() is None
    (root := on_path.parent / "package/usr/bin").mkdir(parents=True)
    shutil.copy("/bin/bash", root / "tool")
    monkeypatch.setattr(host_releases, "downloaded", lambda *_: root.parents[1])
    assert release(version).offered() == version
    assert (on_path / "asked").read_text() == "\n"
