"""With a PATH that holds only fakes, so that the real apt never runs."""

import shutil
import subprocess

import pytest

from kubewright.binaries.distribution import Package, distribution_binaries
from kubewright.errors import KubewrightError
from kubewright.events import ignore

PACKAGE = Package("kw-tools", ("kw-one", "kw-two"), {"kw-two": "kw-two-nft"})
COPY = shutil.which("cp")
APT = """case "$*" in
    *--simulate*) echo "Inst kw-library (1.0)"; echo "Conf kw-other (1.0)" ;;
    *download*) for each; do case $each in kw-*) : > "$each.deb" ;; esac; done ;;
esac"""


def script(path, body=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def path(tmp_path, monkeypatch):
    directory = tmp_path / "bin"
    monkeypatch.setenv("PATH", str(directory))
    monkeypatch.setattr("kubewright.binaries.distribution._ADMINISTRATORS_PATH", str(directory))
    return directory


@pytest.fixture
def debs(tmp_path, path):
    """Each package's files are in the directory of its archive's name."""
    directory = tmp_path / "debs"
    for name in ("usr/bin/kw-one", "usr/sbin/kw-two-nft"):
        script(
            directory / "kw-tools.deb" / name, 'printf "%s\\n" "${0##*/}" "$1" "$LD_LIBRARY_PATH"'
        )
    (directory / "kw-library.deb/usr/lib/any-linux-gnu").mkdir(parents=True)
    script(path / "apt-get", APT)
    script(path / "dpkg-deb", f'{COPY} -r "{directory}/${{2##*/}}/." "$3"')
    return directory


def test_installed_programs_are_used_where_they_are(path, cache):
    installed = {name: script(path / name) for name in PACKAGE.binaries}
    assert distribution_binaries(PACKAGE, ignore) == installed
    assert not cache.exists()


def test_a_package_is_unpacked_once_with_its_libraries_and_aliases(path, debs, cache):
    script(path / "kw-one")
    found = distribution_binaries(PACKAGE, ignore)
    printed = subprocess.check_output([found["kw-two"], "a b"], text=True).splitlines()
    libraries = cache / "distribution/kw-tools/usr/lib/any-linux-gnu"
    assert printed == ["kw-two-nft", "a b", str(libraries)]
    assert found["kw-one"].is_relative_to(cache)
    (path / "apt-get").unlink()
    assert distribution_binaries(PACKAGE, ignore) == found


def test_a_package_that_lacks_the_program_says_so(debs):
    (debs / "kw-tools.deb/usr/bin/kw-one").unlink()
    with pytest.raises(KubewrightError, match="kw-tools: its package holds no binary kw-one"):
        distribution_binaries(PACKAGE, ignore)


@pytest.mark.parametrize(
    ("installer", "reason", "fix"),
    [
        ("dnf", "not on PATH", "sudo dnf install kw-tools"),
        ("pacman", "not on PATH", "sudo pacman -S kw-tools"),
        ("apt-get", "E: no network", "sudo apt-get install kw-tools"),
        ("apt-get", "E: no network", "run `kubewright fetch` first"),
    ],
)
def test_what_cannot_be_had_names_the_fix(path, installer, reason, fix):
    script(path / installer, "echo E: no network >&2; exit 100")
    with pytest.raises(KubewrightError, match=f"Could not get kw-tools: .*{reason}") as caught:
        distribution_binaries(PACKAGE, ignore)
    assert fix in caught.value.fix
