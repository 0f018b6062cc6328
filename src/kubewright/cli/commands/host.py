"""The commands `fetch` and `doctor`, which prepare this machine."""

from typing import Annotated, Literal

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import invocation
from kubewright.cli.ui.output import say
from kubewright.errors import KubewrightError

_COLORS = {"ok": "green", "warning": "yellow", "failed": "red"}


def fetch(
    ctx: typer.Context,
    kubernetes_version: options.KubernetesVersion = None,
    cloud: Annotated[
        Literal["local", "ssh"] | None,
        typer.Option(help="Fetch for a new cluster; local if unset."),
    ] = None,
    files: Annotated[list[str] | None, options.FILES] = None,
    env: options.Environment = None,
    architecture: Annotated[
        Literal["amd64", "arm64"], typer.Option("--arch", help="On ssh, the hosts' architecture.")
    ] = "amd64",
) -> None:
    """Download what a cluster runs, so that building it needs no internet.

    For the ssh cloud, give --cloud, a manifest, or --name for a stored cluster.
    """
    from kubewright.cli.ui.progress import progress
    from kubewright.clouds.local import setup
    from kubewright.directories import cache_directory
    from kubewright.lifecycle.use_cases import assets
    from kubewright.scaffold.manifest import Choices, starter
    from kubewright.spec.manifest import build

    run = invocation(ctx)
    name = run.given_name()
    options.at_most_one({"--filename": files, "--name": name, "--cloud": cloud})
    options.at_most_one(
        {"--filename": files, "--name": name, "--kubernetes-version": kubernetes_version}
    )
    documents = options.documents(files, env) if files else None
    if cloud == "ssh":
        choices = Choices(
            "fetch.invalid",
            cloud,
            kubernetes_version=kubernetes_version,
            control_plane_hosts=["host"],
        )
        documents = list(starter(choices).sources.values())
    if name := build(documents).name if documents else name:
        with run.working() as context:
            assets.fetch(context, name, documents, [architecture])
    else:
        with progress() as listener:
            setup.fetch(kubernetes_version, listener)
    say(f"The binaries are in {cache_directory()}.")


def doctor() -> None:
    """Check that this machine can run local clusters, and name each fix."""
    from kubewright.clouds.local import setup

    findings = setup.doctor()
    for finding in findings:
        state = typer.style(f"{finding.state:<8}", fg=_COLORS[finding.state])
        say(f"{state} {finding.subject}: {finding.detail}")
        for line in finding.fix.splitlines():
            say(f"{'':<8} {line}")
    if failed := [finding.subject for finding in findings if finding.state == "failed"]:
        raise KubewrightError(f"This machine cannot run local clusters yet: {', '.join(failed)}.")
