"""The commands `version`, `schema` and `completion`."""

from typing import Annotated, Literal

import typer
from typer.completion import get_completion_inspect_parameters, shell_complete

from kubewright.cli.parsing.verbs import PROGRAM
from kubewright.cli.ui.output import say, say_json
from kubewright.registry import clouds_with, descriptor_of
from kubewright.registry.features import Feature
from kubewright.version import __version__


def version(
    short: Annotated[bool, typer.Option("--short", help="Print only the number.")] = False,
) -> None:
    """Print Kubewright's version, and the Kubernetes versions that it offers."""

    if short:
        say(__version__)
        return
    say(f"Kubewright {__version__}")
    for cloud in clouds_with(Feature.SELF_MANAGED):
        say(f"Kubernetes on {cloud}: {', '.join(descriptor_of(cloud).kubernetes_versions)}")
    say(f"Kubernetes on {', '.join(clouds_with(Feature.MANAGED))}: what each offers")


def schema(
    plan: Annotated[
        bool, typer.Option("--plan", help="Print that of a plan in JSON instead, for policies.")
    ] = False,
) -> None:
    """Print the manifest's JSON Schema, for editors."""
    from kubewright.graph.plan_schema import plan_schema
    from kubewright.spec.schema import json_schema

    say_json(plan_schema() if plan else json_schema())


def completion(
    ctx: typer.Context,
    shell: Annotated[
        Literal["bash", "zsh", "fish", "powershell"],
        typer.Argument(metavar="SHELL", help="bash, zsh, fish or powershell."),
    ],
) -> None:
    """Print a shell's completion script.

    For bash, add this to ~/.bashrc: source <(kubewright completion bash)
    """
    variable = f"_{PROGRAM.upper()}_COMPLETE"
    shell_complete(ctx.find_root().command, {}, PROGRAM, variable, f"source_{shell}")


def prepare_completion() -> None:
    # Typer registers its shells only on the way to making two flags that we do without.
    get_completion_inspect_parameters()
