"""Check the local files that a kustomization names, before kustomize reads them.

Kustomize accepts a truncated file in silence, and expands aliases without bound. What is wrong
beyond the YAML itself is left for it to report.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kubewright.applier.documents import read_file
from kubewright.applier.hidden_fields import leaves, values_of
from kubewright.errors import Invalid
from kubewright.services.scratch import scratch
from kubewright.spec.yaml.kubernetes import read_all
from kubewright.spec.yaml.origin import Origin

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_RESOURCES = ("resources", "bases", "components", "generators", "transformers", "validators")
_PATCHES = ("patches", "patchesJson6902", "patchesStrategicMerge")
_SETTINGS = ("configurations", "crds", "replacements")


class Kustomization:
    """A kustomization, with the local bases and components below it."""

    def __init__(self, directory: Path, opened: Callable[[bytes], bytes] = bytes) -> None:
        self._directory, self._opened = directory, opened
        self._decrypted: dict[Path, bytes] = {}
        self._patches: list[Any] = []
        self._secrets: list[Any] = []
        self._seen: set[str] = set()
        self._visit(directory)

    def secrets(self) -> Iterator[Any]:
        """Yield the values of its Secrets, its Secret generators and its patches."""
        yield from (value for _, value in leaves(self._secrets))
        yield from (value for patch in self._patches for value in values_of(patch))

    @contextmanager
    def decrypted(self) -> Iterator[Path]:
        """Yield its directory or, if it has SOPS files, a temporary copy with their plain text."""
        if not self._decrypted:
            yield self._directory
            return
        with scratch() as work:
            for directory in self._seen:
                shutil.copytree(
                    directory,
                    work.directory / directory.lstrip("/"),
                    ignore=lambda parent, names: _unneeded(parent, names, work.directory),
                    copy_function=shutil.copyfile,
                    dirs_exist_ok=True,
                    ignore_dangling_symlinks=True,
                )
            for file, content in self._decrypted.items():
                (work.directory / file.relative_to("/")).write_bytes(content)
            yield work.directory / self._directory.resolve().relative_to("/")

    def _visit(self, directory: Path) -> None:
        if (real := os.path.realpath(directory)) in self._seen:
            return
        self._seen.add(real)
        files = [directory / name for name in _NAMES if (directory / name).is_file()]
        for settings in (each for file in files for each in self._read(file)):
            for entry in _entries(settings, *_RESOURCES, *_SETTINGS):
                self._resource(directory, entry)
            for entry in _entries(settings, *_PATCHES):
                self._patches += self._documents(directory, entry)
            for generator in _entries(settings, "secretGenerator", "configMapGenerator"):
                for entry in _entries(generator, "files", "envs", "env"):
                    if _is_file(file := directory / str(entry).rpartition("=")[2]):
                        self._content(file)
            for generator in _entries(settings, "secretGenerator"):
                for literal in map(str, _entries(generator, "literals")):
                    self._secrets += [literal, literal.partition("=")[2]]
                # An entry KEY=PATH that names no file may be a literal under the wrong key.
                paths = (str(each).partition("=")[2] for each in _entries(generator, "files"))
                self._secrets += [each for each in paths if not _is_file(directory / each)]

    def _resource(self, directory: Path, entry: Any) -> None:
        if isinstance(entry, str) and os.path.isdir(directory / entry):  # noqa: PTH112
            self._visit(directory / entry)
            return
        for body in self._documents(directory, entry):
            if isinstance(body, dict) and body.get("kind") == "Secret":
                self._secrets += [body.get("data"), body.get("stringData")]

    def _documents(self, directory: Path, entry: Any) -> list[Any]:
        """Read an entry, which is a path or YAML, alone or in a map."""
        if isinstance(entry, dict):
            entry = entry.get("path") or entry.get("patch")
        if not isinstance(entry, str):
            return []
        if _is_file(directory / entry):
            return self._read(directory / entry)
        # A single word is a remote base, or a file that kustomize will report as missing.
        if not any(mark in entry for mark in "\n{["):
            return []
        with _naming(f"{directory}: an inline entry of its kustomization "):
            return read_all(entry, Origin.USER)

    def _read(self, file: Path) -> list[Any]:
        content = self._content(file)
        with _naming(f"{file}: "):
            return read_file(content)

    def _content(self, file: Path) -> bytes:
        stored = file.read_bytes()
        with _naming(f"{file}: "):
            if (content := self._opened(stored)) != stored:
                self._decrypted[file.parent.resolve() / file.name] = content
        return content


def _unneeded(parent: str, names: list[str], copy: Path) -> list[str]:
    """Return the directories that a copy leaves out: git's and the like, and the copy itself."""
    paths = (Path(parent, name) for name in names)
    return [p.name for p in paths if p.is_dir() and (p.name.startswith(".") or p == copy)]


def _is_file(path: Path) -> bool:
    # Unlike Path's, this test takes text that is too long for a name.
    return os.path.isfile(path)  # noqa: PTH113


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise type(error)(subject + error.message, error.fix) from None


def _entries(settings: Any, *keys: str) -> Iterator[Any]:
    for key in keys:
        if isinstance(settings, dict) and (found := settings.get(key)):
            yield from found if isinstance(found, list) else [found]
