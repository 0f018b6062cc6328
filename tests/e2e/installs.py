"""Kubewright installed in someone's home, away from this checkout."""

import shutil
import sys
from pathlib import Path

from tests.downloads import ROOT, UV, wheelhouse


def download(user):
    """A repository of the files as they are now, and an empty environment first on PATH."""
    copy = user.home / "original"
    for directory in ("src", "examples"):
        shutil.copytree(
            ROOT / directory, copy / directory, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "constraints.txt", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    user.run("cp", "-r", copy, "kubewright")
    git = ("git", "-C", "kubewright", "-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        user.run(*git, *command)
    path = user.environment["PATH"].replace(
        str(Path(sys.executable).parent), str(user.home / "venv/bin")
    )
    user.environment |= {"PATH": path, "VIRTUAL_ENV": str(user.home / "venv")}
    user.environment |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheelhouse())}


def install(user, source, extra=None, constraints=ROOT / "constraints.txt", wheels=None):
    """Install from a "wheel" or by "git" into an empty virtualenv, and remove the sources."""
    download(user)
    local = ("--no-config", "--no-index", "--find-links", wheelhouse())
    user.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    if source == "wheel":
        user.run(UV, "build", *local, "--out-dir", "dist", "kubewright")
        (desired,) = user.home.glob("dist/*.whl")
    else:
        desired = f"git+file://{user.home}/kubewright"
    more = ("--find-links", wheels) if wheels else ()
    desired = f"{desired}[{extra}]" if extra else desired
    user.run(UV, "pip", "install", *local, *more, "--constraints", constraints, desired)
    shutil.rmtree(user.home / "kubewright")
    assert_all_is_installed(user)


def assert_all_is_installed(user):
    def files(package):
        found = (each for each in package.rglob("*") if each.is_file() and each.suffix != ".pyc")
        return {each.relative_to(package): each.read_bytes() for each in found}

    (installed,) = user.home.glob("venv/lib/*/site-packages/kubewright")
    assert files(installed) == files(ROOT / "src/kubewright")
    assert user.run("sh", "-c", "command -v kubewright").stdout.startswith(str(user.home))
