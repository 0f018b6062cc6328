"""The command `upgrade cluster`."""

from typing import Annotated

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say, warn


def upgrade_cluster(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    yes: options.Yes = False,
    kubernetes_version: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="The version to move to; the next minor if unset."),
    ] = None,
) -> None:
    """Store newer versions of Kubernetes, etcd, containerd, the agent and the add-ons.

    No machine changes until `reconcile cluster --yes`.
    """

    run = invocation(ctx)
    name = run.name(cluster)
    with run.store() as store:
        stored = store.cluster(name)
        plan = (stored.upgrade if yes else stored.plan_upgrade)(kubernetes_version)
    for warning in plan.warnings:
        warn(warning)
    if not plan.changes:
        say(f"The stored versions of {name} are the newest that it can move to.")
        return
    say("\n".join([f"Versions of the cluster {name}:", *plan.changes[0].details(), ""]))
    if yes:
        say(f"Stored. To see what that replaces:\n  {run.command('reconcile', 'cluster', name)}")
    else:
        say("Add --yes to store these versions.")


app = Verb("upgrade", "Choose newer versions for a cluster.")
app.add("cluster", upgrade_cluster)
