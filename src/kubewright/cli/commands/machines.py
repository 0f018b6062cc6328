"""The commands `logs` and `load image`."""

from pathlib import Path
from typing import Annotated

import typer

from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say


def logs(
    ctx: typer.Context,
    node: Annotated[str, typer.Argument(metavar="NODE", help="As in `get instances`.")],
    service: Annotated[str, typer.Argument(metavar="DAEMON", help="Like kubelet or etcd.")],
    tail: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Print only the last lines.")
    ] = None,
) -> None:
    """Print the log of one of a node's daemons."""

    run = invocation(ctx)
    name = run.name()
    with run.store() as store:
        text = store.cluster(name).logs(node, service, tail=tail)
    if text:
        say(text.removesuffix("\n"))


def load_image(
    ctx: typer.Context,
    archive: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", exists=True, dir_okay=False, help="An OCI or `docker save` archive."
        ),
    ],
) -> None:
    """Load an archive's images into every node, and into those that are added later."""

    run = invocation(ctx)
    name = run.name()
    with run.store() as store:
        images = store.cluster(name).load_image(archive)
    for image in images:
        say(f"Loaded {image}")


app = Verb("load", "Load images into a local cluster.")
app.add("image", load_image)
