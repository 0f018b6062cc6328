"""The commands `history` and `rollback`."""

from dataclasses import asdict
from typing import Annotated

import typer

from kubewright.cli.commands.apply import KubeconfigFlags, report
from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.ui.output import note, say_documents, say_table

_SHORT_COMMIT = 12


def history(
    ctx: typer.Context, cluster: options.Cluster = None, output: options.Format = None
) -> None:
    """List a cluster's generations: when, by whom, from which commit, and with what result."""
    run = invocation(ctx)
    name = run.name(cluster)
    with run.store() as store:
        found = store.cluster(name).history()
    if output in ("json", "yaml"):
        say_documents(list(map(asdict, found)), output)
        return
    rows = (
        [each.generation, each.time, each.author, _short(each.commit), each.result, each.note]
        for each in found
    )
    headings = ("GENERATION", "TIME", "AUTHOR", "COMMIT", "RESULT", "NOTE")
    say_table(headings, ([cell or "-" for cell in row] for row in rows))


def rollback(
    ctx: typer.Context,
    to: Annotated[int, typer.Option("--to", metavar="GENERATION", help="As in `history`.")],
    cluster: options.Cluster = None,
    yes: options.Yes = False,
    output: options.PlanFormat = "text",
    cloudonly: options.CloudOnly = False,
    allow_data_loss: options.AllowDataLoss = None,
) -> None:
    """Apply the spec and the services of an earlier generation. It needs no checkout."""
    from kubewright.cli.data_loss import explaining_refusal, how_to_apply
    from kubewright.cli.ui.preview import show_preview
    from kubewright.lifecycle.options import ApplyOptions

    run = invocation(ctx)
    name = run.name(cluster, ask_kubectl=False)
    chosen = ApplyOptions(cloud_only=cloudonly, allow_data_loss=allow_data_loss or ())
    if not yes:
        with run.store() as store:
            plan = store.cluster(name).plan_rollback(to, chosen)
        show_preview(plan, output, how_to_apply(plan, chosen.allow_data_loss))
        return
    with explaining_refusal(run), run.store() as store:
        result = store.cluster(name).rollback(to, chosen)
    report(run, result, output, KubeconfigFlags(write=False))
    note("Revert the change in your repository too, or its next apply brings it back.")


def _short(commit: str) -> str:
    digest, dash, dirty = commit.partition("-")
    return digest[:_SHORT_COMMIT] + dash + dirty
