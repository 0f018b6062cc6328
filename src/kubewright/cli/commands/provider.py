"""The command `provider install`, which lets Terraform and OpenTofu find the provider."""

import json
import shutil
from pathlib import Path
from typing import Annotated

import typer

from kubewright.cli.parsing.verbs import PROGRAM, Verb
from kubewright.cli.ui.output import say, warn

app = Verb("provider", "Set up the Terraform and OpenTofu provider.")


def install(
    directory: Annotated[
        Path | None,
        typer.Option(
            "--dir", metavar="DIR", help="A filesystem mirror to install into, if not your own."
        ),
    ] = None,
) -> None:
    """Let `terraform init` and `tofu init` find the provider."""
    from kubewright.provider import install as installer

    mirror = (directory or installer.DEFAULT_DIRECTORY).expanduser().resolve()
    for source, version in installer.install(mirror):
        say(f"Installed {source} {version} in {mirror}.")
    if directory:
        say("Terraform looks there once its CLI configuration has:\n")
        say("provider_installation {")
        say(f"  filesystem_mirror {{\n    path = {json.dumps(str(mirror))}\n  }}")
        say(f'  direct {{\n    exclude = ["{installer.NAMESPACE}/*"]\n  }}\n}}')
    if not shutil.which(PROGRAM):
        warn(f"The provider runs `{PROGRAM}`, which is not on your PATH. Add its directory.")


app.add("install", install)
