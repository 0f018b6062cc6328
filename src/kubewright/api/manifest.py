"""Load a manifest from files or from dictionaries."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubewright.lifecycle.stored.records import checked
from kubewright.spec import environments, loader
from kubewright.spec.document import Document

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class LoadedManifest:
    """The documents of one cluster, in one environment.

    They are validated by `plan` and `apply`, since what is valid depends on the stored cluster.
    """

    documents: Sequence[Document] = field(repr=False)
    files: Sequence[str] = ()
    """The paths that it was loaded from. A saved plan records them, with `env`."""
    env: str | None = None

    @classmethod
    def from_dicts(
        cls, documents: Iterable[Mapping[str, Any]], *, env: str | None = None
    ) -> LoadedManifest:
        """Return the manifest that these documents make. Paths in them are relative to the cwd."""
        if isinstance(documents, Mapping | str):
            raise TypeError("from_dicts takes a list of dictionaries, one for each document.")
        copies = [Document(copy.deepcopy(dict(each))) for each in documents]
        return cls(environments.resolve(copies, env))

    def validate(self) -> list[dict[str, Any]]:
        """Check the manifest as that of a new cluster, and return its documents as they are stored.

        This contacts nothing. It raises InvalidInput with every problem.
        """
        return checked(self.documents, None).documents()


def load(path: _Path, *more: _Path, env: str | None = None) -> LoadedManifest:
    """Read YAML or JSON files, or directories of them. `env` chooses one of their Environments."""
    files = [os.fspath(each) for each in (path, *more)]
    return LoadedManifest(environments.resolve(loader.load(files), env), files, env)
