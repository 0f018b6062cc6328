"""The commands `init`, `render`, `diff` and `convert`, which need no state store."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from kubewright.cli.parsing import options
from kubewright.cli.ui.output import note, say, say_documents, warn
from kubewright.errors import InvalidInput, KubewrightError


def render(
    files: options.Files,
    env: options.Environment = None,
    output: Annotated[
        Literal["yaml", "json"], typer.Option("-o", "--output", help="The format.")
    ] = "yaml",
) -> None:
    """Check a manifest, and print the cluster that it describes in one environment."""
    from kubewright.lifecycle.stored.records import checked

    manifest = checked(options.documents(files, env), None)
    for warning in manifest.warnings:
        warn(warning)
    say_documents(manifest.documents(), output)


def diff(
    files: options.Files,
    environments: Annotated[
        list[str] | None,
        typer.Option("--env", metavar="NAME", help="An environment. Give two.", show_default=False),
    ] = None,
) -> None:
    """Show how the specs of two environments differ, but for their names and labels."""
    from kubewright.graph.plan import Action
    from kubewright.lifecycle.stored.records import checked
    from kubewright.lifecycle.stored.spec_changes import environment_differences
    from kubewright.spec.environments import resolve
    from kubewright.spec.loader import load

    if not environments or len(environments) != 2:
        fix = "Name them like --env staging --env production."
        raise KubewrightError("diff compares two environments.", fix=fix)
    documents, (first, second) = load(files), environments
    specs = (checked(resolve(documents, name), None).documents() for name in environments)
    changes = environment_differences(*specs)
    say(f"From {first} to {second}:" if changes else f"{first} and {second} have the same spec.")
    for change in changes:
        only = {Action.DELETE: first, Action.CREATE: second}.get(change.action)
        name = change.kind if change.kind == "Cluster" else f"{change.kind} {change.name}"
        say("\n".join([f"  {name}" + (f", only in {only}" if only else ""), *change.details()]))


def convert(files: options.Files) -> None:
    """Rewrite a kOps manifest so that it is accepted, and explain each change on stderr."""
    from kubewright.conversion import converter
    from kubewright.spec.loader import read_texts

    conversion = converter.convert(read_texts(files))
    sys.stdout.write(conversion.text)
    for change in conversion.changes:
        note(str(change))
    if conversion.problems:
        note("What follows needs your decision. Its lines are those of the converted manifest.")
        raise InvalidInput(conversion.problems)
    if not conversion.changes:
        note("Nothing had to change.")


def init(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="Its name becomes the clusters'.")
    ],
    cloud: Annotated[
        str, typer.Option("--cloud", metavar="CLOUD", help="The cloud of production and staging.")
    ],
    terraform: Annotated[
        bool, typer.Option("--terraform", help="Add a Terraform root module.")
    ] = False,
) -> None:
    """Write a repository: a manifest, three environments, a service and a workflow."""
    import shlex

    from kubewright.scaffold.repository import write_repository

    written = write_repository(directory, cloud, terraform=terraform)
    say("\n".join([f"Wrote to {directory}:", *(f"  {name}" for name in written)]))
    manifest = shlex.quote(str(directory / "cluster.yaml"))
    say(f"To try it on this machine:\n  kubewright apply -f {manifest} --env local --yes")
