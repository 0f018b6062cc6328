"""Write a cluster as Terraform code, in place of building it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kubewright.clouds.cloud import GeneratesTerraform
from kubewright.codegen import hcl
from kubewright.codegen.labels import assign
from kubewright.errors import Conflict, KubewrightError
from kubewright.events import Notice
from kubewright.files import write_atomically
from kubewright.lifecycle import store_protection
from kubewright.lifecycle.cluster import Cluster
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.dispatch import desired_cluster, engine_of
from kubewright.spec.document import Document
from kubewright.store.status import TerraformOrigin


def generate(
    context: Context,
    name: str,
    documents: Sequence[Document] | None,
    directory: Path,
    *,
    hand_over: bool = False,
) -> list[Path]:
    """Write the code. Keys and machines' configuration go to the store, and no resource changes.

    A cluster that exists and is not yet Terraform's is refused, unless `hand_over` is set.
    """
    first = check_possible(context, name, documents, directory)
    rendered = None if documents is None else first.rendering().rendered
    with context.state.cluster(name).lock("write Terraform"):
        cluster = replace(desired_cluster(context, name, documents), rendered=rendered)
        engine_of(cluster).check_record()
        for warning in cluster.manifest.warnings:
            context.listener(Notice(str(warning), warning=True))
        origin = cluster.status.terraform or _first_origin(cluster, hand_over)
        status, data_sources = engine_of(cluster).prepare_generation()
        cluster = store_protection.migrated(
            replace(cluster, status=replace(status, terraform=origin))
        )
        cluster = cluster.recorded()
        store_protection.before_changes(cluster)
        module = _generator(cluster).module()
        module = replace(module, data_sources=[*module.data_sources, *data_sources])
        labels = assign(module.blocks, cluster.status.terraform_labels)
        cluster.update_status(lambda status: replace(status, terraform_labels=labels))
        engine_of(cluster).publish()
        files = hcl.render(module, labels)
        # On later runs too, since Terraform may not have applied the first one's code.
        if origin is TerraformOrigin.HANDED_OVER:
            files[hcl.IMPORTS] = hcl.render_imports(_generator(cluster).import_ids(), labels)
    _warn_of_old_providers(cluster, directory / hcl.PROVIDERS, files[hcl.PROVIDERS].decode())
    return _write(directory, files)


def _warn_of_old_providers(cluster: Cluster, file: Path, desired: str) -> None:
    """Warn if the file lacks some of `target.terraform`. It is the user's, so it is left alone."""
    if not cluster.manifest.cluster.target.dump() or not file.exists():
        return
    present = "".join(file.read_text(errors="replace").split())
    settings = (line for line in desired.splitlines() if " = " in line)
    if any("".join(line.split()) not in present for line in settings):
        text = f"{file} lacks some of target.terraform. Delete it to have it written again."
        cluster.context.listener(Notice(text, warning=True))


def _first_origin(cluster: Cluster, hand_over: bool) -> TerraformOrigin:
    """Return how a cluster that has had no generated code yet comes to be Terraform's."""
    if not (cluster.record and cluster.record.applied):
        return TerraformOrigin.CREATED
    if not hand_over:
        raise KubewrightError(
            f"Cluster {cluster.manifest.name} was not built by Terraform. Writing its code hands "
            "it over: from then on, only Terraform changes its cloud resources.",
            fix="Add --yes to do that. The code then has an import block for each resource.",
        )
    return TerraformOrigin.HANDED_OVER


def check_possible(
    context: Context, name: str, documents: Sequence[Document] | None, directory: Path
) -> Cluster:
    cluster = desired_cluster(context, name, documents)
    engine_of(cluster).check_can_generate()
    _generator(cluster).module()
    _check_directory(directory, name)
    return cluster


def _generator(cluster: Cluster) -> GeneratesTerraform:
    if not isinstance(cluster.cloud, GeneratesTerraform):
        raise KubewrightError(
            f"The {cluster.manifest.cluster.cloud_provider} cloud has no Terraform code to write.",
            fix="Use Kubewright's own provider: see `kubewright provider --help`.",
        )
    return cluster.cloud


def _check_directory(directory: Path, name: str) -> None:
    main = directory / hcl.MAIN
    text = main.read_text(errors="replace") if main.exists() else None
    if text is not None and not (text.startswith(hcl.HEADER) and hcl.quoted(name) in text):
        raise Conflict(
            f"{main} was not written for cluster {name}.",
            fix="Choose another directory with --out.",
        )


def _write(directory: Path, files: dict[str, bytes]) -> list[Path]:
    providers = directory / hcl.PROVIDERS
    # That file is the user's to change, or to empty where the directory is used as a module.
    if providers.exists():
        del files[hcl.PROVIDERS]
    # Terraform takes import blocks only in a root module, so that one may have been emptied too.
    imports = directory / hcl.IMPORTS
    if imports.exists() and not imports.read_text(errors="replace").startswith(hcl.HEADER):
        files.pop(hcl.IMPORTS, None)
    for path, content in files.items():
        write_atomically(directory / path, content, 0o644)
    for stale in (directory / hcl.DATA).glob("aws_*"):
        if f"{hcl.DATA}/{stale.name}" not in files:
            stale.unlink()
    return [directory / path for path in sorted(files)]
