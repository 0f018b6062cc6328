"""Check the local files that a kustomization names, before kustomize reads them.

Kustomize accepts a truncated file in silence, and expands aliases without bound. What is wrong
beyond the YAML itself is left for it to report.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kubewright.applier.documents import read_file
from kubewright.applier.hidden_fields import leaves, values_of
from kubewright.errors import Invalid
from kubewright.spec.yaml.kubernetes import read_all
from kubewright.spec.yaml.origin import Origin

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_RESOURCES = ("resources", "bases", "components", "generators", "transformers", "validators")
_PATCHES = ("patches", "patchesJson6902", "patchesStrategicMerge")
_SETTINGS = ("configurations", "crds", "replacements")


class Kustomization:
    """A kustomization, with the local bases and components below it."""

    def __init__(self, directory: Path) -> None:
        self._patches: list[Any] = []
        self._secrets: list[Any] = []
        self._seen: set[str] = set()
        self._visit(directory)

    def secrets(self) -> Iterator[Any]:
        """Yield the values of its Secrets, its Secret generators and its patches."""
        yield from (value for _, value in leaves(self._secrets))
        yield from (value for patch in self._patches for value in values_of(patch))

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
        with _naming(f"{file}: "):
            return read_file(file.read_bytes())


def _is_file(path: Path) -> bool:
    # Unlike Path's, this test takes text that is too long for a name.
    return os.path.isfile(path)  # noqa: PTH113


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(subject + error.message, error.fix) from None


def _entries(settings: Any, *keys: str) -> Iterator[Any]:
    for key in keys:
        if isinstance(settings, dict) and (found := settings.get(key)):
            yield from found if isinstance(found, list) else [found]
