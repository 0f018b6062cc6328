"""A state store, and the operations that take a manifest."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from kubewright.api.cluster import StoredCluster
from kubewright.api.manifest import LoadedManifest, load
from kubewright.errors import KubewrightError
from kubewright.events import Listener, ignore
from kubewright.graph.plan import Plan
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.options import ApplyOptions, ApplyResult, check_names
from kubewright.lifecycle.saved_plan import SavedPlan
from kubewright.lifecycle.use_cases import specs
from kubewright.lifecycle.use_cases.apply import apply
from kubewright.lifecycle.use_cases.generate import generate
from kubewright.lifecycle.use_cases.plan import plan
from kubewright.lifecycle.use_cases.save_plan import save_plan
from kubewright.spec.document import Document
from kubewright.store.state import open_state


class Store:
    """The clusters under one URL. `open_store` returns one."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __repr__(self) -> str:
        return f"<Store {self.url}>"

    @property
    def url(self) -> str:
        return self._context.state.url

    def cluster_names(self) -> list[str]:
        return self._context.state.names()

    def cluster(self, name: str) -> StoredCluster:
        """Return the cluster of this name. If there is none, its operations raise NotFound."""
        return StoredCluster(self._context, name)

    def plan(self, manifest: LoadedManifest, options: ApplyOptions | None = None) -> Plan:
        """Return what `apply` would change. Nothing is written."""
        name, documents = self._whole_cluster(manifest)
        return plan(self._context, name, documents, options or ApplyOptions())

    def apply(self, manifest: LoadedManifest, options: ApplyOptions | None = None) -> ApplyResult:
        """Make a cluster match the manifest, creating it if need be.

        The manifest is the whole cluster: a stored group or service that it leaves out is removed.
        """
        name, documents = self._whole_cluster(manifest)
        return apply(self._context, name, documents, options or ApplyOptions())

    def save_plan(
        self,
        manifest: LoadedManifest,
        path: str | os.PathLike[str],
        options: ApplyOptions | None = None,
    ) -> Plan:
        """Return what `apply` would change, and write that to a file for `apply_plan`."""
        name, documents = self._whole_cluster(manifest)
        source = list(manifest.files), manifest.env
        return save_plan(
            self._context, name, documents, options or ApplyOptions(), Path(path), source
        )

    def apply_plan(
        self,
        path: str | os.PathLike[str],
        manifest: LoadedManifest | None = None,
        *,
        allow_data_loss: Collection[str] = (),
    ) -> ApplyResult:
        """Make exactly the changes of a saved plan, or raise Conflict if anything has moved.

        The manifest and the secrets are read again: by default from where the plan had them.
        """
        check_names(allow_data_loss=allow_data_loss)
        saved = SavedPlan.read(Path(path))
        if manifest is None and (not saved.files or "-" in saved.files):
            fix = "Give the same manifest again."
            raise KubewrightError(f"The manifest of {path} was not read from a file.", fix=fix)
        name, documents = self._whole_cluster(manifest or load(*saved.files, env=saved.environment))
        options = ApplyOptions(
            cloud_only=saved.cloud_only,
            take_over=saved.take_over,
            allow_data_loss=(*saved.allow_data_loss, *allow_data_loss),
        )
        return apply(self._context, name, documents, options, saved.check)

    def generate_terraform(
        self,
        manifest: LoadedManifest,
        directory: str | os.PathLike[str],
        *,
        hand_over: bool = False,
    ) -> list[Path]:
        """Store the manifest, write its cloud resources as Terraform code, and return the files."""
        name, documents = self._whole_cluster(manifest)
        return generate(self._context, name, documents, Path(directory), hand_over=hand_over)

    def _whole_cluster(self, manifest: LoadedManifest) -> tuple[str, list[Document]]:
        if not isinstance(manifest, LoadedManifest):
            raise TypeError(
                f"Expected a LoadedManifest, not {type(manifest).__name__}. "
                "Use kubewright.load(path), or LoadedManifest.from_dicts(documents)."
            )
        return specs.whole_cluster(self._context, manifest.documents)


def open_store(url: str | None = None, *, on_event: Listener = ignore) -> Store:
    """Open the store at `url`, or else the one that the command line would use.

    `on_event` is called with progress and warnings, possibly from several threads.
    """
    return Store(Context(open_state(url), on_event))
