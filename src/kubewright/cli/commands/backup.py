"""The commands `backup create`, `backup list` and `backup restore`."""

from typing import Annotated

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import note, say, say_documents, say_table


def create(ctx: typer.Context, cluster: options.Cluster = None) -> None:
    """Back up etcd now, and print the backup's name."""

    run = invocation(ctx)
    name = run.name(cluster)
    with run.store() as store:
        backup = store.cluster(name).create_backup()
    say(backup.name)


def list_backups(
    ctx: typer.Context, cluster: options.Cluster = None, output: options.Format = None
) -> None:
    """List a cluster's backups, the newest last."""

    run = invocation(ctx)
    name = run.name(cluster)
    with run.store() as store:
        found = store.cluster(name).backups()
    rows = [
        {
            "name": each.name,
            "taken": f"{each.taken:%Y-%m-%dT%H:%M:%SZ}",
            "kubernetes": each.kubernetes,
            "bytes": sum(snapshot["bytes"] for snapshot in each.snapshots.values()),
        }
        for each in found
    ]
    if output in ("json", "yaml"):
        say_documents(rows, output)
    elif rows:
        say_table(("NAME", "TAKEN", "KUBERNETES", "BYTES"), (list(row.values()) for row in rows))
    else:
        note(f"The cluster {name} has no backups yet.")


def restore(
    ctx: typer.Context,
    backup: Annotated[str, typer.Argument(metavar="BACKUP", help="As in `backup list`.")],
    yes: options.Yes = False,
) -> None:
    """Take a cluster back to a backup, replacing every machine. It needs no working API."""
    from kubewright.cli.ui.preview import show_preview

    run = invocation(ctx)
    name = run.name(ask_kubectl=False)
    if not yes:
        with run.store() as store:
            plan = store.cluster(name).plan_restore(backup)
        show_preview(plan, "text", "Add --yes to restore it.")
        return
    with run.store() as store:
        store.cluster(name).restore(backup)
    say(f"The cluster {name} is ready, with the data of {backup}.")


app = Verb("backup", "Back up etcd, or restore it.")
app.add("create", create)
app.add("list", list_backups)
app.add("restore", restore)
