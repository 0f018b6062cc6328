"""The commands `export kubeconfig` and `credential`."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import complain, note, say, say_json, warn
from kubewright.errors import KubewrightError

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from kubewright.pki.kubeconfig import Entry


def export_kubeconfig(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    admin: options.Admin = None,
    user: options.User = None,
    every: Annotated[
        bool,
        typer.Option("--all", help="Export every built cluster, and keep the current context."),
    ] = False,
    kubeconfig: Annotated[
        str | None, typer.Option(metavar="PATH", help="The file to merge into, or - to print.")
    ] = None,
    api_server: Annotated[
        str | None, typer.Option(metavar="URL", help="Another address for the API, as https://.")
    ] = None,
    auth_plugin: Annotated[bool, typer.Option("--auth-plugin", hidden=True)] = False,
) -> None:
    """Add a cluster to the kubeconfig, and make it the current context.

    By default the entry holds no secret: kubectl calls `kubewright credential`.
    """
    from kubewright.lifecycle.use_cases import access
    from kubewright.pki.kubeconfig import to_yaml
    from kubewright.pki.kubeconfig_file import kubeconfig_paths

    run = invocation(ctx)
    options.at_most_one({"--admin": admin, "--user": user, "--auth-plugin": auth_plugin})
    options.at_most_one({"--all": every, "a cluster's name": run.given_name(cluster)})
    options.at_most_one({"--all": every, "--api-server": api_server})
    options.at_most_one({"--all": every, "--kubeconfig -": kubeconfig == "-"})
    context = run.context()
    found = failed = False
    for name in context.state.names() if every else [run.name(cluster)]:
        # One cluster that cannot be read or merged must not hold up the others.
        try:
            if every and not access.is_built(context, name):
                continue
            found = True
            entry = access.entry(context, name, admin or user, server=api_server)
            if kubeconfig == "-":
                say(to_yaml(entry), end="")
            else:
                path = merge_entry(kubeconfig_paths(kubeconfig), entry, make_current=not every)
                say(f"Wrote the context {name} to {path}.")
        except KubewrightError as error:
            complain(str(error))
            failed = True
    if not found and not failed:
        note(f"There is no built cluster in {context.state.url}.")
    raise typer.Exit(int(failed))


def credential(ctx: typer.Context) -> None:
    """Print an administrator's short-lived credential, as kubectl's exec plugin."""
    from kubewright.lifecycle.use_cases import access

    run = invocation(ctx)
    say_json(access.credential(run.context(), run.name()))


def merge_entry(paths: "Sequence[Path]", entry: "Entry", *, make_current: bool = True) -> "Path":
    from kubewright.pki.kubeconfig_file import exposing_key, merge

    written = merge(paths, entry, make_current=make_current)
    if path := exposing_key(paths, entry.name):
        fix = shlex.join(["chmod", "600", str(path)])
        warn(f"Other users can read the key in {path}. To stop that, run:\n  {fix}")
    return written


@contextmanager
def warning_of_kubeconfig() -> Iterator[None]:
    """Turn a failure to update the kubeconfig into a warning.

    The cluster has changed already.
    """
    try:
        yield
    except (KubewrightError, OSError) as error:
        warn(f"The kubeconfig was not updated. {error}")


app = Verb("export", "Export a cluster's kubeconfig.")
app.add("kubeconfig", export_kubeconfig)
