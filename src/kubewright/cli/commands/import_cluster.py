"""The command `import cluster`."""

from typing import Annotated

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import note, say_documents
from kubewright.errors import KubewrightError
from kubewright.registry import clouds_with
from kubewright.registry.features import Feature


def import_cluster(
    ctx: typer.Context,
    cloud: Annotated[
        str,
        typer.Option(
            "--cloud", metavar="CLOUD", help=f"One of {', '.join(clouds_with(Feature.MANAGED))}."
        ),
    ],
    cluster: options.Cluster = None,
    project: options.Project = None,
    region: options.Region = None,
    subscription: options.Subscription = None,
    resource_group: options.ResourceGroup = None,
    known_id: Annotated[
        str,
        typer.Option(
            "--id",
            metavar="ID",
            show_default=False,
            help="On ovh, the cluster's id, if several have that name.",
        ),
    ] = "",
    dry_run: options.DryRun = False,
) -> None:
    """Adopt a managed cluster that exists, and print its manifest.

    Nothing in the cloud changes. From then on, `delete cluster` deletes it.
    """
    from kubewright.lifecycle.managed.import_cluster import adopt, location_fields

    run, needed = invocation(ctx), location_fields(cloud)
    place = options.place(project, region, subscription, resource_group)
    if missing := [options.PLACE_FLAGS[path] for path in needed if path not in place]:
        raise KubewrightError(
            f"A cluster on {cloud} is found by {' and '.join(missing)}.", fix="Add that."
        )
    name, asked = run.name(cluster, ask_kubectl=False), {path: place[path] for path in needed}
    with run.working() as context:
        manifest = adopt(
            context, name, {"cloudProvider": cloud} | asked, known_id, write=not dry_run
        )
    say_documents(manifest.documents(), "yaml")
    if not dry_run:
        note(
            f"Stored. To reach it with kubectl, run:\n  {run.command('export', 'kubeconfig', name)}"
        )


app = Verb("import", "Adopt a managed cluster.")
app.add("cluster", import_cluster)
