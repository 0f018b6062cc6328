"""Find binaries that only distributions package: on PATH, or unpacked from apt without root."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kubewright.binaries.cache import OFFLINE_ADVICE, cached
from kubewright.errors import KubewrightError
from kubewright.events import Listener, step
from kubewright.files import write_atomically

_PROGRAM_DIRECTORIES = ("usr/sbin", "usr/bin", "sbin", "bin")
_ADMINISTRATORS_PATH = "/usr/sbin:/sbin"


@dataclass(frozen=True)
class Package:
    name: str
    binaries: tuple[str, ...]
    # Names that apt's post-install scripts would link, and the file that each stands for.
    aliases: Mapping[str, str] = field(default_factory=dict)


def on_path(binary: str) -> Path | None:
    """Find a binary on PATH or in the sbin directories, which a user's PATH often lacks."""
    # An empty entry would stand for the current directory.
    path = os.environ.get("PATH") or os.defpath
    found = shutil.which(binary, path=f"{path}:{_ADMINISTRATORS_PATH}")
    return Path(found).absolute() if found else None


def distribution_binaries(package: Package, listener: Listener) -> dict[str, Path]:
    installed = {name: path for name in package.binaries if (path := on_path(name))}
    if len(installed) == len(package.binaries):
        return installed
    directory = unpacked(package, listener)
    return {name: directory / "launchers" / name for name in package.binaries}


def unpacked(package: Package, listener: Listener) -> Path:
    """Return the package's files, with whatever it depends on that this machine lacks."""

    def fill(directory: Path) -> None:
        with step(listener, f"Fetching {package.name}"):
            _unpack([package.name], directory)
            for binary in package.binaries:
                _write_launcher(directory, binary, package.aliases.get(binary, binary))

    return cached(f"distribution/{package.name}", fill)


def downloaded(packages: Sequence[str], version: str) -> Path:
    """Return the files of apt's newest release of these packages. `version` names the directory."""
    name = f"distribution/{packages[0]}-{version}"
    return cached(name, lambda directory: _unpack(packages, directory))


def _unpack(packages: Sequence[str], directory: Path) -> None:
    name = " ".join(packages)
    if not on_path("apt-get"):
        raise _unavailable(name, "it is not on PATH, and only apt's packages can be unpacked")
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        # Lists of our own need no root, and apt still checks their signatures and every hash.
        (Path(scratch) / "lists/partial").mkdir(parents=True)
        apt = ["apt-get", f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}"]
        apt += ["-oDebug::NoLocking=1", "-oAcquire::Languages=none"]

        def run(*command: str) -> str:
            done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
            if done.returncode:
                raise _unavailable(name, done.stderr.strip(), OFFLINE_ADVICE)
            return done.stdout

        run(*apt, "--error-on=any", "update")
        plan = run(*apt, "--simulate", "--no-install-recommends", "install", *packages)
        run(*apt, "download", *{*packages, *re.findall(r"^Inst (\S+)", plan, re.MULTILINE)})
        for archive in Path(scratch).glob("*.deb"):
            run("dpkg-deb", "--extract", str(archive), str(directory))


def _write_launcher(directory: Path, name: str, file: str) -> None:
    binary = next(
        (path for place in _PROGRAM_DIRECTORIES if (path := directory / place / file).exists()),
        None,
    )
    if binary is None:
        raise _unavailable(directory.name, f"its package holds no binary {file}")
    libraries = sorted(directory.glob("usr/lib/*-linux-*")) + sorted(
        directory.glob("lib/*-linux-*")
    )
    settings = {"LD_LIBRARY_PATH": ":".join(map(str, libraries))}
    for extensions in directory.glob("usr/lib/*/xtables"):
        settings["XTABLES_LIBDIR"] = str(extensions)
    exports = "".join(f"export {k}={shlex.quote(v)}\n" for k, v in settings.items() if v)
    script = f'#!/bin/sh\n{exports}exec {shlex.quote(str(binary))} "$@"\n'
    write_atomically(directory / "launchers" / name, script.encode(), 0o755)


def _unavailable(name: str, reason: str, *advice: str) -> KubewrightError:
    installers = {"dnf": "dnf install", "zypper": "zypper install", "pacman": "pacman -S"}
    command = next((v for k, v in installers.items() if on_path(k)), "apt-get install")
    fix = "\n".join([f"Install it with:\n  sudo {command} {name}", *advice])
    return KubewrightError(f"Could not get {name}: {reason}", fix=fix)
