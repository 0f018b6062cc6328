"""The command `get`, which shows stored specs and running machines."""

import shlex
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubewright.cli.commands import secrets
from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import complain, note, say, say_documents, say_table
from kubewright.cli.ui.tables import instance_data, say_clusters, say_groups, say_instances
from kubewright.errors import KubewrightError

if TYPE_CHECKING:
    from kubewright.lifecycle.context import Context

_Full = Annotated[
    bool, typer.Option("--full", help="With -o yaml or json, also show the fields' defaults.")
]


def get(ctx: typer.Context, output: options.Format = None) -> None:
    if ctx.invoked_subcommand is None:
        get_all(ctx, None, output)


def get_all(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    output: options.Format = None,
    full: _Full = False,
) -> None:
    """Show a cluster's whole spec. As YAML or JSON, it is a manifest."""
    from kubewright.lifecycle.use_cases import specs

    run = invocation(ctx)
    documents = (specs.read_full if full else specs.read)(run.context(), run.name(cluster))
    if output_format := options.data_format(ctx, output):
        say_documents(documents, output_format)
    else:
        say_clusters(documents[:1])
        say("")
        say_groups(specs.pick_groups(documents, []))


def get_clusters(
    ctx: typer.Context,
    clusters: Annotated[
        list[str] | None, typer.Argument(metavar="CLUSTER...", help="All of them if unset.")
    ] = None,
    output: options.Format = None,
    full: _Full = False,
) -> None:
    """List the clusters in the store."""
    from kubewright.lifecycle.use_cases import specs

    run = invocation(ctx)
    context = run.context()
    given = [run.given_name(cluster) for cluster in clusters or []] or [run.given_name()]
    asked = list(dict.fromkeys(filter(None, given)))
    found: list[dict[str, Any]] = []
    failed = False
    for name in asked or context.state.names():
        try:
            found += (specs.read_full if full else specs.read)(context, name)[:1]
        except KubewrightError as error:
            # One cluster that cannot be read must not hide the others.
            complain(str(error))
            failed = True
    if (output_format := options.data_format(ctx, output)) and (found or not failed):
        say_documents(found, output_format, lone=len(asked) == 1)
    elif found:
        say_clusters(found, _states(context, found))
    elif not failed:
        note(f"There are no clusters in {context.state.url}.")
    raise typer.Exit(int(failed))


def _states(context: "Context", clusters: list[dict[str, Any]]) -> dict[str, str]:
    """Return whether each local cluster runs. For any other, only its cloud knows."""
    from kubewright.lifecycle.self_managed import power
    from kubewright.registry import CLOUDS, has_feature
    from kubewright.registry.features import Feature
    from kubewright.spec.document import Document

    found = {}
    for each in clusters:
        name, cloud = Document(each).name, Document(each).text("spec", "cloudProvider") or ""
        if cloud in CLOUDS and has_feature(cloud, Feature.LINUX_NAMESPACES):
            with suppress(KubewrightError):
                found[name] = "running" if power.is_running(context, name) else "stopped"
    return found


def get_images(
    ctx: typer.Context, cluster: options.Cluster = None, output: options.Format = None
) -> None:
    """List the images that nodes have, loaded or pulled, on the local and ssh clouds."""
    run = invocation(ctx)
    name = run.name(cluster)
    with run.store() as store:
        found = store.cluster(name).images()
    if output_format := options.data_format(ctx, output):
        say_documents([{"name": image, "nodes": found[image]} for image in found], output_format)
    else:
        say_table(("NAME", "NODES"), ((image, ",".join(found[image])) for image in found))


def get_groups(
    ctx: typer.Context,
    groups: Annotated[
        list[str] | None, typer.Argument(metavar="GROUP...", help="All of them if unset.")
    ] = None,
    output: options.Format = None,
) -> None:
    """List a cluster's instance groups."""
    from kubewright.lifecycle.use_cases import specs

    run = invocation(ctx)
    found = specs.pick_groups(specs.read(run.context(), run.name()), groups or [])
    if output_format := options.data_format(ctx, output):
        say_documents(found, output_format, lone=len(groups or []) == 1)
    else:
        say_groups(found)


def get_instances(
    ctx: typer.Context, cluster: options.Cluster = None, output: options.Format = None
) -> None:
    """List a cluster's machines."""

    run = invocation(ctx)
    name = run.name(cluster)
    with run.store() as store:
        found = store.cluster(name).instances()
    if output_format := options.data_format(ctx, output):
        say_documents([instance_data(instance) for instance in found], output_format)
    else:
        say_instances(found)


def get_services(
    ctx: typer.Context, cluster: options.Cluster = None, output: options.Format = None
) -> None:
    """Show the state of each entry of spec.services."""
    run = invocation(ctx)
    name = run.name(cluster)
    with run.store() as store:
        rows = [vars(each) for each in store.cluster(name).services()]
    if output_format := options.data_format(ctx, output):
        say_documents(rows, output_format)
    elif rows:
        say_table(("NAME", "SOURCE", "STATE", "DETAIL"), (list(row.values()) for row in rows))
    else:
        note(f"The cluster {name} has no services.")


def get_certificates(
    ctx: typer.Context, cluster: options.Cluster = None, output: options.Format = None
) -> None:
    """Show when the CAs and each machine's certificates expire."""

    run = invocation(ctx)
    name, now = run.name(cluster), run.context().clock.now()
    with run.store() as store:
        expiries = store.cluster(name).certificates()
    rows = [
        {
            "holder": each.holder,
            "name": each.name,
            "expires": f"{each.expires:%Y-%m-%dT%H:%M:%SZ}",
            "daysLeft": (each.expires - now).days,
        }
        for each in expiries
    ]
    if output_format := options.data_format(ctx, output):
        say_documents(rows, output_format)
    else:
        say_table(("HOLDER", "NAME", "EXPIRES", "DAYS-LEFT"), (list(row.values()) for row in rows))


def get_assets(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    output: options.Format = None,
    copy: Annotated[
        bool,
        typer.Option(
            "--copy", help="Copy the files to the mirror, and print commands that copy the images."
        ),
    ] = False,
) -> None:
    """List the files that machines download, which a mirror in assets.fileRepository must have."""
    from kubewright.lifecycle.use_cases.assets import assets, copy_assets

    run = invocation(ctx)
    if copy:
        name = run.name(cluster)
        with run.working() as context:
            images = copy_assets(context, name)
        for image in images:
            say(shlex.join(["crane", "copy", image.canonical, image.download]))
        return
    rows = [vars(each) for each in assets(run.context(), run.name(cluster))]
    if output_format := options.data_format(ctx, output):
        say_documents(rows, output_format)
    elif rows:
        say_table(("CANONICAL", "DOWNLOAD"), (list(row.values()) for row in rows))
    else:
        note("On this cloud, Kubewright has machines download nothing.")


app = Verb("get", "Show specs and machines. `get` and `get CLUSTER` mean `get all`.")
app.callback(invoke_without_command=True)(get)
app.add("all", get_all)
app.add("clusters", get_clusters)
app.add("instancegroups", get_groups)
app.add("instances", get_instances)
app.add("images", get_images)
app.add("services", get_services)
app.add("certificates", get_certificates)
app.add("assets", get_assets)


app.add("secrets", secrets.get_secrets)
app.add("sshpublickeys", secrets.get_ssh_keys)
