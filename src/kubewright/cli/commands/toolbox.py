"""The commands `toolbox dump`, `toolbox repair` and `toolbox template`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say
from kubewright.cli.ui.progress import progress


def dump(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    directory: Annotated[
        Path | None,
        typer.Option(
            "--dir", metavar="DIR", help="A new or empty directory; CLUSTER-dump if unset."
        ),
    ] = None,
) -> None:
    """Gather a cluster's logs and status in a directory, without its secrets."""

    run = invocation(ctx)
    name = run.name(cluster)
    directory = directory or Path(f"{name}-dump")
    with run.store() as store:
        count = store.cluster(name).dump(directory)
    say(f"Wrote {count} files to {directory}.")


def repair(ctx: typer.Context, cluster: options.Cluster = None, yes: options.Yes = False) -> None:
    """Repair a cluster's record in the state store, if it is damaged, missing or out of date."""
    from kubewright.cli.ui.preview import show_preview
    from kubewright.lifecycle.use_cases import repair as repairs

    run = invocation(ctx)
    name = run.name(cluster)
    with run.working() as context:
        plan = (repairs.repair if yes else repairs.plan_repair)(context, name)
    if not plan.changes:
        say(f"The record of the cluster {name} needs no repair.")
    else:
        show_preview(plan, "text", "The record is repaired." if yes else "Add --yes to repair it.")


def _paths(text: str) -> Any:
    return typer.Option(metavar="PATH", help=f"{text}: a file or a directory. May be repeated.")


def template(
    ctx: typer.Context,
    template: Annotated[list[str], _paths("Go templates")],
    cluster: options.Cluster = None,
    values: Annotated[list[str] | None, _paths("Their values, as YAML")] = None,
    snippets: Annotated[list[str] | None, _paths("Templates to include by file name")] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Set a value, as in Helm."),
    ] = None,
    set_string: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Set a value to a string.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "--output", metavar="FILE", help="Where to write; stdout if unset."),
    ] = None,
    format_yaml: Annotated[
        bool, typer.Option("--format-yaml", help="Check the result as YAML, and reformat it.")
    ] = False,
    fail_on_missing: Annotated[
        bool, typer.Option(help="Whether it is an error to print a value that is not set.")
    ] = True,
) -> None:
    """Render a manifest from Go templates, with Helm."""
    from kubewright.clock import Clock
    from kubewright.conversion.templates import files_under, render_templates
    from kubewright.services.helm import Helm
    from kubewright.spec.loader import dump_yaml, parse

    def paths(given: list[str] | None) -> list[Path]:
        return list(map(Path, options.listed(given)))

    run = invocation(ctx)
    # Helm divides --values at commas, and reads this flag as a line of CSV.
    quoted = (str(file.absolute()).replace('"', '""') for file in files_under(paths(values)))
    flags = [f'--values="{file}"' for file in quoted]
    flags += [f"--set={each}" for each in set_ or ()]
    flags += [f"--set-string={each}" for each in set_string or ()]
    name = run.given_name(cluster) or run.default_name() or ""
    with progress() as listener:
        helm = Helm(listener, Clock())
        texts = render_templates(
            helm, paths(template), paths(snippets), flags, name, fail_on_missing=fail_on_missing
        )
    text = "---\n".join(each.rstrip("\n") + "\n" for each in texts if each.strip())
    if format_yaml:
        text = dump_yaml(each.data for each in parse(text.encode(), "<rendered>"))
    if out:
        out.write_text(text, "utf-8")
    else:
        sys.stdout.write(text)


app = Verb("toolbox", "Tools for rendering templates, and for finding and repairing faults.")
app.add("template", template)
app.add("dump", dump)
app.add("repair", repair)
