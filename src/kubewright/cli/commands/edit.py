"""The commands `edit` and `replace`, which change only the stored spec."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import Invocation, invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say

if TYPE_CHECKING:
    from kubewright.lifecycle.use_cases.specs import Written
    from kubewright.spec.document import Document


def edit_cluster(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    set_: options.Set = None,
    unset: options.Unset = None,
) -> None:
    """Change a cluster's stored spec, with --set and --unset or else in an editor.

    The editor is KUBE_EDITOR, else EDITOR, else vi.
    """
    run = invocation(ctx)
    _edit(run, run.name(cluster), None, set_ or [], unset or [])


def edit_group(
    ctx: typer.Context, group: options.Group, set_: options.Set = None, unset: options.Unset = None
) -> None:
    """Change a group's stored spec, with --set and --unset or else in an editor."""
    run = invocation(ctx)
    _edit(run, run.name(), group, set_ or [], unset or [])


def replace_files(
    ctx: typer.Context,
    files: options.Files,
    env: options.Environment = None,
    force: Annotated[bool, typer.Option("--force", help="Create what does not exist.")] = False,
) -> None:
    """Store documents in place of those with their names. Others stay as they are."""
    from kubewright.lifecycle.use_cases import specs

    run = invocation(ctx)
    documents = options.documents(files, env)
    with run.working() as context:
        written = specs.replace(
            context, documents, run.given_name(), run.default_name(), force=force
        )
    say_written(run, written)


def say_written(run: Invocation, written: "Sequence[Written]") -> None:
    for one in written:
        owner = "" if one.kind == "Cluster" else f" of {one.cluster}"
        say(f"{one.kind} {one.name}{owner}: {one.outcome}")
    if changed := dict.fromkeys(one.cluster for one in written if one.outcome != "unchanged"):
        say("Only the stored spec changed. To apply it, run:")
        for cluster in changed:
            say(f"  {run.command('update', 'cluster', cluster, '--yes')}")


def _edit(
    run: Invocation, cluster: str, group: str | None, assignments: list[str], removals: list[str]
) -> None:
    from kubewright.cli.ui.editor import edited
    from kubewright.lifecycle.use_cases import specs
    from kubewright.scaffold.manifest import amended

    original = specs.read_for_edit(run.context(), cluster, group)
    source: AbstractContextManager[list[Document]]
    if assignments or removals:
        source = nullcontext([amended(original, assignments, removals)])
    else:
        source = edited(run, original, "replace")
    with source as documents, run.working() as context:
        written = specs.edit(context, cluster, original, documents)
    say_written(run, [written])


app = Verb("edit", "Change the stored spec of a cluster or an instance group.")
app.add("cluster", edit_cluster)
app.add("instancegroup", edit_group)
