"""Arguments and flags that several commands take."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kubewright.errors import KubewrightError
from kubewright.spec.durations import parse_duration

if TYPE_CHECKING:
    from kubewright.spec.document import Document


def documents(files: list[str], environment: str | None) -> "list[Document]":
    from kubewright.spec.environments import resolve
    from kubewright.spec.loader import load

    return resolve(load(files), environment)


def duration(text: str) -> timedelta:
    return _duration(text, positive=False)


def positive_duration(text: str) -> timedelta:
    return _duration(text, positive=True)


def _duration(text: str, *, positive: bool) -> timedelta:
    try:
        return parse_duration(text, positive=positive)
    except KubewrightError as error:
        raise typer.BadParameter(error.message) from None


def listed(values: list[str] | None) -> list[str]:
    """Return the items of a flag that may be repeated, or hold several divided by commas."""
    return [item.strip() for value in values or [] for item in value.split(",") if item.strip()]


def at_most_one(given: dict[str, object]) -> None:
    if len(flags := [flag for flag, value in given.items() if value]) > 1:
        raise KubewrightError(f"{' and '.join(flags)} cannot be used together.", fix="Choose one.")


def check_output(output: str | None, dry_run: bool) -> None:
    if output and not dry_run:
        raise KubewrightError("-o is only for --dry-run.", fix="Add --dry-run, or leave out -o.")


def terraform_directory(target: str | None, out: Path | None) -> Path | None:
    if out and target != "terraform":
        raise KubewrightError("--out is only for --target terraform.", fix="Add that.")
    return (out or Path("out/terraform")) if target == "terraform" else None


DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the manifest, and store nothing.")]
DryRunFormat = Annotated[
    Literal["yaml", "json"] | None,
    typer.Option("-o", "--output", help="The format for --dry-run; yaml if unset."),
]
Target = Annotated[
    Literal["direct", "terraform"] | None,
    typer.Option("--target", help="Change the cloud, or write Terraform code; direct if unset."),
]
Out = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="The directory for Terraform code; out/terraform if unset."
    ),
]
Cluster = Annotated[
    str | None, typer.Argument(metavar="CLUSTER", help="The cluster, in place of --name.")
]
Group = Annotated[str, typer.Argument(metavar="GROUP", help="The instance group.")]
FILES = typer.Option(
    "-f", "--filename", metavar="PATH", help="A file, a directory or - for stdin. May be repeated."
)
Files = Annotated[list[str], FILES]
Environment = Annotated[
    str | None, typer.Option("--env", metavar="NAME", help="One of the manifest's environments.")
]
Yes = Annotated[
    bool, typer.Option("-y", "--yes", help="Make the changes instead of previewing them.")
]
DetailedExitcode = Annotated[
    bool,
    typer.Option(
        "--detailed-exitcode", help="Exit 2 if the preview has changes, 1 if it is incomplete."
    ),
]
AllowDataLoss = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-data-loss",
        metavar="NAME",
        help="Allow destroying this object's data; the plan prints the name. May be repeated.",
    ),
]
ReadOnly = Annotated[
    bool,
    typer.Option(
        "--read-only", help="Preview without keys or secrets, and send the cluster only GET."
    ),
]
PlanFormat = Annotated[
    Literal["text", "json", "markdown"],
    typer.Option("-o", "--output", help="The format of the plan."),
]
Format = Annotated[
    Literal["table", "yaml", "json"] | None,
    typer.Option("-o", "--output", help="The format; a table if unset."),
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Set a field. May be repeated."),
]
Unset = Annotated[
    list[str] | None,
    typer.Option("--unset", metavar="PATH", help="Remove a field. May be repeated."),
]
KubernetesVersion = Annotated[
    str | None,
    typer.Option(metavar="VERSION", help="Like 1.34 or 1.34.3; the newest supported one if unset."),
]
Admin = Annotated[
    timedelta | None,
    typer.Option(
        "--admin",
        parser=positive_duration,
        metavar="[=18h]",
        help="Embed an administrator's certificate, valid for this long, in the kubeconfig.",
    ),
]
User = Annotated[
    str | None,
    typer.Option("--user", metavar="USER", help="Log in as a user that the kubeconfig has."),
]
CreateKubeConfig = Annotated[
    bool,
    typer.Option(
        "--create-kube-config/--no-create-kube-config",
        show_default=False,
        help="Whether --yes adds the cluster to the kubeconfig; it does if unset.",
    ),
]
CloudOnly = Annotated[
    bool,
    typer.Option(
        "--cloudonly",
        help="Change the cloud's resources, and skip all that needs the cluster's API.",
    ),
]
Project = Annotated[str | None, typer.Option(metavar="ID", help="On ovh and gke, the project.")]
Region = Annotated[str | None, typer.Option(metavar="NAME", help="On a managed cloud, the region.")]
Subscription = Annotated[str | None, typer.Option(metavar="ID", help="On aks, the subscription.")]
ResourceGroup = Annotated[
    str | None, typer.Option(metavar="NAME", help="On aks, the resource group.")
]
PLACE_FLAGS = {
    "project": "--project",
    "region": "--region",
    "aks.subscriptionID": "--subscription",
    "aks.resourceGroup": "--resource-group",
}


def place(*values: str | None) -> dict[str, str]:
    """Return the fields that those four flags set."""
    return {path: value for path, value in zip(PLACE_FLAGS, values, strict=True) if value}


def data_format(ctx: typer.Context, output: str | None) -> str | None:
    """Return the value of -o, which may also stand before the noun, or None for a table."""
    output_format = output or (ctx.parent.params.get("output") if ctx.parent else None)
    return None if output_format == "table" else output_format
