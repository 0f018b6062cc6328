"""The command `validate cluster`."""

from datetime import timedelta
from typing import Annotated

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say, say_documents, warn
from kubewright.cli.ui.tables import instance_data, say_instances
from kubewright.errors import KubewrightError


def validate_cluster(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    wait: Annotated[
        timedelta | None,
        typer.Option(
            parser=options.duration, metavar="DURATION", help="Keep trying for this long, like 10m."
        ),
    ] = None,
    count: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many checks in a row must pass.")
    ] = 1,
    interval: Annotated[
        timedelta | None,
        typer.Option(
            parser=options.positive_duration,
            metavar="DURATION",
            help="The time between checks; 1s if unset.",
        ),
    ] = None,
    output: options.Format = None,
) -> None:
    """Check the machines, nodes, control plane, etcd, critical pods and the services' pods."""

    run = invocation(ctx)
    name = run.name(cluster)
    with run.store() as store:
        result = store.cluster(name).validate(
            wait=wait.total_seconds() if wait else 0,
            count=count,
            interval=interval.total_seconds() if interval else 1,
        )
    if output in ("json", "yaml"):
        data = {
            "cluster": name,
            "valid": not result.failures,
            "instances": [instance_data(instance) for instance in result.instances],
            "failures": list(result.failures),
            "warnings": list(result.warnings),
        }
        say_documents([data], output, lone=True)
    else:
        say_instances(result.instances)
        for warning in result.warnings:
            warn(warning)
        if not result.failures:
            say(f"\nThe cluster {name} is ready.")
    if result.failures:
        raise KubewrightError("\n  ".join([f"The cluster {name} is not ready:", *result.failures]))


app = Verb("validate", "Check a cluster's health.")
app.add("cluster", validate_cluster)
