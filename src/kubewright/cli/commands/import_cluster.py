"""The commands `import cluster` and `import terraform`."""

from pathlib import Path
from typing import Annotated

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import note, say, say_documents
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
    from kubewright.lifecycle.managed.import_cluster import find, location_fields

    run, needed = invocation(ctx), location_fields(cloud)
    place = options.place(project, region, subscription, resource_group)
    if missing := [options.PLACE_FLAGS[path] for path in needed if path not in place]:
        raise KubewrightError(
            f"A cluster on {cloud} is found by {' and '.join(missing)}.", fix="Add that."
        )
    name, asked = run.name(cluster, ask_kubectl=False), {path: place[path] for path in needed}
    with run.working() as context:
        found = find(context, name, {"cloudProvider": cloud} | asked, known_id)
        if not dry_run:
            found.store()
    name = found.manifest.name
    say_documents(found.manifest.documents(), "yaml")
    if not dry_run:
        note(
            f"Stored. To reach it with kubectl, run:\n  {run.command('export', 'kubeconfig', name)}"
        )


def import_terraform(
    ctx: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="WORKSPACE.json...",
            help="The output of `terraform show -json`, in a file named after each workspace.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIRECTORY", help="Write a manifest for each cluster, and removed.tf, there."
        ),
    ] = None,
    dry_run: options.DryRun = False,
) -> None:
    """Adopt the managed clusters that Terraform has, and print their manifest.

    Nothing changes in the cloud or in Terraform's state. The steps that release them follow.
    """
    from kubewright.conversion import workspaces
    from kubewright.lifecycle.managed.import_cluster import find
    from kubewright.spec.loader import dump_yaml

    run, by_resource = invocation(ctx), workspaces.by_resource(files)
    if len(by_resource) > 1 and not out:
        raise KubewrightError(
            f"A manifest holds one cluster, and there are {', '.join(by_resource)}.",
            fix="Add --out DIRECTORY, which gets a manifest for each.",
        )
    clusters = [each for listed in by_resource.values() for each in listed]
    with run.working() as context:
        found = {c: find(context, c.name, c.place, c.cloud_id) for c in clusters}
        workspaces.check_names([each.manifest.name for each in found.values()])
        texts = {
            f"{workspaces.file_stem(address)}.yaml": dump_yaml(
                workspaces.with_environments({c.environment: found[c].manifest for c in listed})
            )
            for address, listed in by_resource.items()
        }
        removed = workspaces.removed_blocks(clusters)
        # Everything is checked before anything is stored.
        waiting = [] if dry_run else [each for each in found.values() if not each.is_stored()]
        if out:
            _write(out, texts | ({"removed.tf": removed} if removed else {}))
        for one in waiting:
            one.store()
    if not out:
        say("".join(texts.values()), end="")
    if removed:
        note(
            "To release them from Terraform, delete their resource blocks, add "
            + (f"{out / 'removed.tf'}" if out else "these")
            + ", and apply in each workspace. Its plan must destroy nothing."
            + ("" if out else f"\n\n{removed}")
        )
    for each in (each for each in clusters if each.kubestack_modules):
        note(workspaces.kubestack_steps(each))


def _write(directory: Path, texts: dict[str, str]) -> None:
    for name, text in texts.items():
        if (path := directory / name).exists() and path.read_bytes() != text.encode():
            raise KubewrightError(f"{path} exists, and is not overwritten.", fix="Move it away.")
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (directory / name).write_bytes(text.encode())
        note(f"Wrote {directory / name}.")


app = Verb("import", "Adopt a managed cluster.")
app.add("cluster", import_cluster)
app.add("terraform", import_terraform)
