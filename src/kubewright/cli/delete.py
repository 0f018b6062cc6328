"""`delete cluster` and `delete instancegroup`. Neither takes its cluster from kubectl."""

from typing import Annotated

import typer

from kubewright.cli import options
from kubewright.cli.access import warning_of_kubeconfig
from kubewright.cli.invocation import invocation
from kubewright.cli.output import say
from kubewright.cli.parsing import Verb
from kubewright.cli.roll import delete_instance


def delete_cluster(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    yes: options.Yes = False,
    unregister: Annotated[
        bool,
        typer.Option("--unregister", help="Remove it from the store only, and leave it running."),
    ] = False,
    keep_backups: Annotated[
        bool, typer.Option("--keep-backups", help="Spare its backups, and the keys that they need.")
    ] = False,
) -> None:
    """Delete a cluster, its data, its backups, its stored state and its kubeconfig entry."""
    from kubewright.cli.preview import show_preview
    from kubewright.lifecycle import access, delete
    from kubewright.pki.kubeconfig_file import kubeconfig_paths

    run = invocation(ctx)
    name = run.name(cluster, ask_kubectl=False)
    if not yes and unregister:
        store = run.context().state.cluster(name)
        store.read()
        say(f"This removes the spec and the keys in {store.url}, and leaves the machines running.")
        say("Add --yes to unregister the cluster.")
        return
    if not yes:
        with run.working() as context:
            plan = delete.plan_deletion(context, name, keep_backups=keep_backups)
        show_preview(plan, "text", "Add --yes to delete the cluster.")
        return
    with run.working() as context:
        identity = access.identify(context, name)
        delete.delete_cluster(context, name, unregister=unregister, keep_backups=keep_backups)
    say(f"{'Unregistered' if unregister else 'Deleted'} the cluster {name}.")
    if keep_backups:
        say(f"Its backups and keys stay in {run.context().state.cluster(name).url}.")
    with warning_of_kubeconfig():
        for path in access.forget(kubeconfig_paths(None), identity):
            say(f"Removed its entry from {path}.")


def delete_group(ctx: typer.Context, group: options.Group, yes: options.Yes = False) -> None:
    """Drain and delete a group's machines, and remove the group from the spec."""
    from kubewright.cli.preview import show_preview
    from kubewright.lifecycle import delete

    run = invocation(ctx)
    name = run.name(ask_kubectl=False)
    if not yes:
        with run.working() as context:
            plan = delete.plan_group_deletion(context, name, group)
        show_preview(plan, "text", "Add --yes to delete the group.")
        return
    with run.working() as context:
        delete.delete_group(context, name, group)
    say(f"Deleted the group {group} of the cluster {name}.")


app = Verb("delete", "Delete a cluster, an instance group or an instance.")
app.add("cluster", delete_cluster)
app.add("instancegroup", delete_group)
app.add("instance", delete_instance)
