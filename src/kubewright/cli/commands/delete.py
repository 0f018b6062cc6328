"""`delete cluster` and `delete instancegroup`. Neither takes its cluster from kubectl."""

from typing import Annotated, Any

import typer

from kubewright.cli.commands import secrets
from kubewright.cli.commands.access import warning_of_kubeconfig
from kubewright.cli.commands.rolling_update import delete_instance
from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say
from kubewright.errors import KubewrightError


def delete_cluster(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    yes: options.Yes = False,
    unregister: Annotated[
        bool,
        typer.Option("--unregister", help="Remove it from the store only, and leave it running."),
    ] = False,
    keep_backups: Annotated[
        bool, typer.Option("--keep-backups", help="Keep its backups, and the keys that they need.")
    ] = False,
    region: Annotated[
        str | None, typer.Option(metavar="NAME", help="Refuse unless it is in this region.")
    ] = None,
) -> None:
    """Delete a cluster, its data, its backups, its stored state and its kubeconfig entry."""
    from kubewright.cli.ui.preview import show_preview
    from kubewright.lifecycle.use_cases import access
    from kubewright.pki.kubeconfig_file import kubeconfig_paths

    run = invocation(ctx)
    name = run.name(cluster, ask_kubectl=False)
    if region:
        _check_region(run.context().state.cluster(name).read().documents[0], region)
    if not yes and unregister:
        stored = run.context().state.cluster(name)
        stored.read()
        say(f"This removes the spec and the keys in {stored.url}, and leaves the machines running.")
        say("Add --yes to unregister the cluster.")
        return
    if not yes:
        with run.store() as store:
            plan = store.cluster(name).plan_delete(keep_backups=keep_backups)
        show_preview(plan, "text", "Add --yes to delete the cluster.")
        return
    with run.store() as store:
        identity = access.identify(run.context(), name)
        store.cluster(name).delete(unregister=unregister, keep_backups=keep_backups)
    say(f"{'Unregistered' if unregister else 'Deleted'} the cluster {name}.")
    if keep_backups:
        say(f"Its backups and keys stay in {run.context().state.cluster(name).url}.")
    with warning_of_kubeconfig():
        for path in access.forget(kubeconfig_paths(None), identity):
            say(f"Removed its entry from {path}.")


def _check_region(cluster: dict[str, Any], region: str) -> None:
    spec = cluster["spec"]
    places = [spec.get("region"), *(subnet.get("zone") for subnet in spec.get("subnets", ()))]
    if (known := list(filter(None, places))) and not any(each.startswith(region) for each in known):
        raise KubewrightError(
            f"The cluster {cluster['metadata']['name']} is in {known[0]}, not in {region}.",
            fix="Check that it is the one that you mean. --region can be left out.",
        )


def delete_group(ctx: typer.Context, group: options.Group, yes: options.Yes = False) -> None:
    """Drain and delete a group's machines, and remove the group from the spec."""
    from kubewright.cli.ui.preview import show_preview

    run = invocation(ctx)
    name = run.name(ask_kubectl=False)
    if not yes:
        with run.store() as store:
            plan = store.cluster(name).plan_delete_group(group)
        show_preview(plan, "text", "Add --yes to delete the group.")
        return
    with run.store() as store:
        store.cluster(name).delete_group(group)
    say(f"Deleted the group {group} of the cluster {name}.")


app = Verb("delete", "Delete a cluster, an instance group, an instance or a secret.")
app.add("cluster", delete_cluster)
app.add("instancegroup", delete_group)
app.add("instance", delete_instance)


app.add("secret", secrets.delete_secret)
app.add("sshpublickey", secrets.delete_ssh_key)
