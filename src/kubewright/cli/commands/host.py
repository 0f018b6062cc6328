"""The commands `fetch` and `doctor`, which prepare this machine for local clusters."""

import typer

from kubewright.cli.parsing import options
from kubewright.cli.ui.output import say
from kubewright.errors import KubewrightError

_COLORS = {"ok": "green", "warning": "yellow", "failed": "red"}


def fetch(kubernetes_version: options.KubernetesVersion = None) -> None:
    """Download what a local cluster runs, so that creating one needs no network."""
    from kubewright.cli.ui.progress import progress
    from kubewright.clouds.local import setup
    from kubewright.directories import cache_directory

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
