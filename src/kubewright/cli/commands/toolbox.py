"""The commands `toolbox dump` and `toolbox repair`."""

from pathlib import Path
from typing import Annotated

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say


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


app = Verb("toolbox", "Tools for finding and repairing faults.")
app.add("dump", dump)
app.add("repair", repair)
