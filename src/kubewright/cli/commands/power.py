"""The commands `stop cluster` and `start cluster`."""

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say


def stop_cluster(ctx: typer.Context, cluster: options.Cluster = None) -> None:
    """Stop a local cluster's machines. It keeps its data, images and ports."""
    run = invocation(ctx)
    name = run.name(cluster)
    with run.store() as store:
        store.cluster(name).stop()
    say(f"The cluster {name} is stopped. To start it:\n  {run.command('start', 'cluster', name)}")


def start_cluster(ctx: typer.Context, cluster: options.Cluster = None) -> None:
    """Start a local cluster as it was last applied, after a stop or a reboot."""
    run = invocation(ctx)
    name = run.name(cluster)
    with run.store() as store:
        store.cluster(name).start()
    say(f"The cluster {name} is ready.")


stop = Verb("stop", "Stop a local cluster.")
stop.add("cluster", stop_cluster)
start = Verb("start", "Start a local cluster.")
start.add("cluster", start_cluster)
