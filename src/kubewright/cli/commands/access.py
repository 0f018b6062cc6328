"""The commands `export kubeconfig` and `credential`."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import Invocation, invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import complain, note, say, say_json, warn
from kubewright.errors import KubewrightError

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from kubewright.lifecycle.context import Context
    from kubewright.lifecycle.use_cases.logins import LoginRole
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
    as_name: Annotated[
        str | None,
        typer.Option(
            "--as", metavar="NAME", help="Make a limited login of this name, and print it."
        ),
    ] = None,
    role: Annotated[
        Literal["view", "edit", "admin"] | None, typer.Option(help="With --as, its ClusterRole.")
    ] = None,
    namespaces: Annotated[
        list[str] | None,
        typer.Option(
            "--namespace", metavar="NAME,...", help="With --as, only in these namespaces."
        ),
    ] = None,
    expires: Annotated[
        timedelta | None,
        typer.Option(
            parser=options.positive_duration,
            metavar="DURATION",
            help="With --as, its lifetime; 24h if unset.",
        ),
    ] = None,
    oidc: Annotated[
        bool, typer.Option("--oidc", help="Log in with kubelogin, at the spec's OIDC issuer.")
    ] = False,
    auth_plugin: Annotated[bool, typer.Option("--auth-plugin", hidden=True)] = False,
) -> None:
    """Add a cluster to the kubeconfig, and make it the current context.

    By default the entry holds no secret: kubectl calls `kubewright credential`.
    """
    from kubewright.lifecycle.use_cases import access
    from kubewright.pki.kubeconfig import to_yaml
    from kubewright.pki.kubeconfig_file import kubeconfig_paths

    run = invocation(ctx)
    options.at_most_one(
        {
            "--admin": admin,
            "--user": user,
            "--auth-plugin": auth_plugin,
            "--as": as_name,
            "--oidc": oidc,
        }
    )
    options.at_most_one({"--all": every, "--as": as_name})
    if bool(as_name) != bool(role) or ((namespaces or expires) and not as_name):
        fix = "Write it like --as NAME --role view. --namespace and --expires go with those."
        raise KubewrightError("A limited login needs both --as and --role.", fix=fix)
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
            if as_name and role:
                limits = (role, options.listed(namespaces), expires or timedelta(hours=24))
                entry = _limited_entry(run, name, as_name, *limits, api_server)
                # Merged by default, it would take the place of the caller's own login.
                kubeconfig = kubeconfig or "-"
            else:
                entry = access.entry(context, name, admin or user, server=api_server)
            if oidc or (user == "oidc" and not _has_user(kubeconfig, user)):
                entry = _with_kubelogin(context, entry, required=oidc)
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


def _limited_entry(
    run: Invocation,
    cluster: str,
    name: str,
    role: "LoginRole",
    namespaces: list[str],
    lifetime: timedelta,
    server: str | None,
) -> "Entry":
    from kubewright.lifecycle.use_cases import logins

    with run.working() as context:
        return logins.grant(context, cluster, name, role, namespaces, lifetime, server)


def _has_user(kubeconfig: str | None, user: str) -> bool:
    from kubewright.pki.kubeconfig_file import kubeconfig_paths, visible

    return kubeconfig != "-" and bool(visible(kubeconfig_paths(kubeconfig), "user", user))


def _with_kubelogin(context: "Context", entry: "Entry", *, required: bool) -> "Entry":
    from kubewright.lifecycle.use_cases import access

    if user := access.oidc_user(context, entry.name):
        return replace(entry, user=user)
    if required:
        raise KubewrightError(
            f"The cluster {entry.name} has no OIDC issuer.",
            fix="Set kubeAPIServer.oidcIssuerURL and oidcClientID, and apply.",
        )
    return entry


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
