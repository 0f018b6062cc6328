"""The commands `create instancegroup` and `create -f`."""

import os
import sys
from contextlib import nullcontext
from typing import Annotated

import typer

from kubewright.cli.commands import secrets
from kubewright.cli.commands.create_cluster import create_cluster
from kubewright.cli.commands.edit import say_written
from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say_documents


def create_files(
    ctx: typer.Context,
    files: Annotated[list[str] | None, options.FILES] = None,
    env: options.Environment = None,
) -> None:
    if ctx.invoked_subcommand:
        options.at_most_one({"-f": files, "--env": env, f"`create {ctx.invoked_subcommand}`": True})
        return
    if not files:
        ctx.fail("Give -f with a manifest, or say what to create: cluster or instancegroup.")
    from kubewright.lifecycle.use_cases import specs

    run = invocation(ctx)
    documents = options.documents(files, env)
    with run.working() as context:
        written = specs.create(context, documents, run.given_name(), run.default_name())
    say_written(run, written)


def create_group(
    ctx: typer.Context,
    group: options.Group,
    role: Annotated[
        str, typer.Option("--role", metavar="ROLE", help="Node, ControlPlane or Bastion.")
    ] = "Node",
    subnet: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The group's subnets; all of the cluster's if unset."),
    ] = None,
    edit: Annotated[
        bool | None,
        typer.Option("--edit/--no-edit", help="Open an editor first; on a terminal if unset."),
    ] = None,
    dry_run: options.DryRun = False,
    output: options.DryRunFormat = None,
) -> None:
    """Add a group of one machine to a cluster's stored spec."""
    from kubewright.cli.ui.editor import edited
    from kubewright.lifecycle.use_cases import specs
    from kubewright.scaffold import manifest as starter
    from kubewright.spec.document import Document

    run = invocation(ctx)
    options.at_most_one({"--dry-run": dry_run, "--edit": edit})
    options.check_output(output, dry_run)
    name = run.name()
    known = specs.read_for_edit(run.context(), name)["spec"].get("subnets", [])
    subnets = options.listed(subnet) or [
        one["name"] for one in known if one.get("type") != "Utility"
    ]
    draft = starter.group(name, group, role, 1, subnets)
    if dry_run:
        manifest = specs.check_new(run.context(), name, [Document(draft)])
        say_documents(specs.pick_groups(manifest.documents(), [group]), output or "yaml", lone=True)
        return
    in_editor = os.isatty(0) and sys.stdout.isatty() if edit is None else edit
    source = edited(run, draft, "create") if in_editor else nullcontext([Document(draft)])
    with source as documents, run.working() as context:
        written = specs.create(context, documents, name)
    say_written(run, written)


app = Verb("create", "Store a new cluster, group or secret, from flags or a file.")
app.callback(invoke_without_command=True)(create_files)
app.add("cluster", create_cluster)
app.add("instancegroup", create_group)


app.add("sshpublickey", secrets.create_ssh_key)
app.add_typer(secrets.create)
