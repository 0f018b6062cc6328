"""`apply`, `reconcile cluster` and `update cluster`: preview a cluster's changes, or make them."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubewright.cli.commands.access import merge_entry, warning_of_kubeconfig
from kubewright.cli.commands.rolling_update import chosen_groups
from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import Invocation, invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import note, say
from kubewright.errors import KubewrightError

if TYPE_CHECKING:
    from kubewright.api.manifest import LoadedManifest
    from kubewright.graph.plan import Plan
    from kubewright.lifecycle.options import ApplyOptions, ApplyResult

HAS_CHANGES = 2


@dataclass(frozen=True)
class KubeconfigFlags:
    write: bool = True
    admin: timedelta | None = None
    user: str | None = None

    def __post_init__(self) -> None:
        options.at_most_one(
            {"--admin": self.admin, "--user": self.user, "--no-create-kube-config": not self.write}
        )


def apply_files(
    ctx: typer.Context,
    files: Annotated[list[str] | None, options.FILES] = None,
    env: options.Environment = None,
    yes: options.Yes = False,
    output: options.PlanFormat = "text",
    detailed_exitcode: options.DetailedExitcode = False,
    admin: options.Admin = None,
    user: options.User = None,
    create_kube_config: options.CreateKubeConfig = True,
    target: options.Target = None,
    out: options.Out = None,
    cloudonly: options.CloudOnly = False,
    allow_data_loss: options.AllowDataLoss = None,
    read_only: options.ReadOnly = False,
    save_plan: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the preview to a file, for --plan.")
    ] = None,
    plan: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With --yes, make exactly the changes of a saved plan."),
    ] = None,
) -> None:
    """Make a cluster match a manifest, creating it if need be.

    The manifest is the whole cluster: a stored group that it leaves out is removed. Without
    --yes, nothing is written.
    """
    from kubewright.api.manifest import LoadedManifest
    from kubewright.lifecycle.options import ApplyOptions
    from kubewright.lifecycle.use_cases import specs

    run = invocation(ctx)
    options.at_most_one({"--yes": yes, "--detailed-exitcode": detailed_exitcode})
    kubeconfig = KubeconfigFlags(create_kube_config, admin, user)
    options.at_most_one({"--yes": yes, "--read-only": read_only, "--save-plan": save_plan})
    if plan:
        others = {
            "--cloudonly": cloudonly,
            "--target": target,
            "--out": out,
            "--env": env and not files,
        }
        for flag, given in others.items():
            options.at_most_one({"--plan": plan, flag: given})
        _apply_saved(run, plan, files, env, yes, allow_data_loss or [], output, kubeconfig)
        return
    if not files:
        raise KubewrightError(
            "No manifest is named.", fix="Add -f/--filename PATH, or --plan FILE."
        )
    options.at_most_one({"--save-plan": save_plan, "--target terraform": target == "terraform"})
    name, documents = specs.whole_cluster(
        run.context(), options.documents(files, env), run.given_name()
    )
    manifest = LoadedManifest(documents, files, env)
    directory = options.terraform_directory(target, out)
    chosen = ApplyOptions(
        cloud_only=cloudonly,
        take_over=target == "direct",
        allow_data_loss=allow_data_loss or (),
        read_only=read_only,
    )
    if yes and directory:
        write_terraform(run, name, manifest, directory, yes)
    elif yes:
        carry_out(run, name, manifest, chosen, output, kubeconfig)
    else:
        _preview(run, name, manifest, chosen, output, detailed_exitcode, save_plan)


def _apply_saved(
    run: Invocation,
    path: Path,
    files: list[str] | None,
    env: str | None,
    yes: bool,
    allowed: list[str],
    output_format: str,
    kubeconfig: KubeconfigFlags,
) -> None:
    from kubewright.api.manifest import load
    from kubewright.cli.data_loss import explaining_refusal
    from kubewright.lifecycle.saved_plan import SavedPlan

    saved = SavedPlan.read(path)
    name = str(run.given_name(saved.plan["cluster"]))
    if not yes:
        raise KubewrightError(
            f"{path} has {len(saved.plan['changes'])} changes for the cluster {name}.",
            fix="Add --yes to make them. --save-plan has shown them, and the file is JSON.",
        )
    manifest = load(*files, env=env or saved.environment) if files else None
    with explaining_refusal(run), run.store() as store:
        result = store.apply_plan(path, manifest, allow_data_loss=allowed)
    report(run, result, output_format, kubeconfig)


def update_cluster(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    yes: options.Yes = False,
    output: options.PlanFormat = "text",
    detailed_exitcode: options.DetailedExitcode = False,
    admin: options.Admin = None,
    user: options.User = None,
    create_kube_config: options.CreateKubeConfig = True,
    target: options.Target = None,
    out: options.Out = None,
    cloudonly: options.CloudOnly = False,
    allow_data_loss: options.AllowDataLoss = None,
    instance_group: Annotated[
        list[str] | None, typer.Option(metavar="GROUP,...", help="Change no other instance group.")
    ] = None,
    instance_group_roles: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE,...", help="Change no instance group of another role."),
    ] = None,
    allow_kops_downgrade: Annotated[
        bool, typer.Option("--allow-kops-downgrade", help="As in kOps; it has no effect.")
    ] = False,
) -> None:
    """Make a cluster match its stored spec, without replacing machines that work.

    `rolling-update cluster` then replaces them. `reconcile cluster` does both. On AWS this
    returns once the resources exist. `--target terraform` needs --yes only to hand over a
    cluster that Terraform did not build.
    """
    from kubewright.lifecycle.options import ApplyOptions, RollOptions

    run, groups = invocation(ctx), None
    options.at_most_one({"--yes": yes, "--detailed-exitcode": detailed_exitcode})
    kubeconfig = KubeconfigFlags(create_kube_config, admin, user)
    if instance_group or instance_group_roles:
        options.at_most_one({"--instance-group": True, "--target terraform": target == "terraform"})
        groups = chosen_groups(run, run.name(cluster), instance_group, instance_group_roles)
    reconciles = ctx.parent is not None and ctx.parent.command.name == "reconcile"
    chosen = ApplyOptions(
        replace_machines=reconciles,
        wait=reconciles,
        cloud_only=cloudonly,
        take_over=target == "direct",
        allow_data_loss=allow_data_loss or (),
        roll=RollOptions(groups=groups),
    )
    if directory := options.terraform_directory(target, out):
        if chosen.replaces_machines:
            fix = "Run `update cluster --target terraform`, apply that, and run this without it."
            raise KubewrightError("A roll cannot be written as Terraform code.", fix=fix)
        write_terraform(run, run.name(cluster), None, directory, yes)
    elif yes:
        carry_out(run, run.name(cluster), None, chosen, output, kubeconfig)
    else:
        _preview(run, run.name(cluster), None, chosen, output, detailed_exitcode)


def _preview(
    run: Invocation,
    name: str,
    manifest: "LoadedManifest | None",
    chosen: "ApplyOptions",
    output_format: str,
    detailed: bool,
    save_to: Path | None = None,
) -> None:
    from kubewright.cli.data_loss import how_to_apply
    from kubewright.cli.ui.preview import show_preview
    from kubewright.graph import data_loss

    with run.store() as store:
        if manifest and save_to:
            plan = store.save_plan(manifest, save_to, chosen)
        else:
            plan = store.plan(manifest, chosen) if manifest else store.cluster(name).plan(chosen)
    next_step = how_to_apply(plan, chosen.allow_data_loss)
    if save_to:
        flags = data_loss.flags(data_loss.refused(plan, chosen.allow_data_loss))
        command = run.command("apply", "--plan", str(save_to), "--yes", *flags)
        next_step = f"To make exactly these changes, run:\n  {command}"
    elif chosen.read_only:
        next_step = "To make these changes, use --yes in place of --read-only."
    if left := [change.heading for change in plan.changes if chosen.roll.leaves(change)]:
        next_step += f"\nLeft for an update of all groups: {'; '.join(left)}."
    if any(change.replaces_machines for change in plan.deferred):
        next_step += "\nReplacing machines is left to `rolling-update cluster`."
    show_preview(plan, output_format, next_step)
    if detailed and plan.unobserved and not chosen.cloud_only:
        raise KubewrightError(
            f"Cannot tell what an apply would change in the cluster {name}. {plan.unobserved}",
            fix=f"Correct that and try again, or see `{run.command('validate', 'cluster', name)}`.",
        )
    if detailed and plan.changes:
        raise typer.Exit(HAS_CHANGES)


def carry_out(
    run: Invocation,
    name: str,
    manifest: "LoadedManifest | None",
    chosen: "ApplyOptions",
    output_format: str,
    kubeconfig: KubeconfigFlags,
) -> None:
    """Apply the manifest, or else the stored spec, and say what to do next."""
    from kubewright.cli.data_loss import explaining_refusal

    with explaining_refusal(run), run.store() as store:
        result = store.apply(manifest, chosen) if manifest else store.cluster(name).apply(chosen)
    report(run, result, output_format, kubeconfig)


def report(
    run: Invocation, result: "ApplyResult", output_format: str, kubeconfig: KubeconfigFlags
) -> None:
    """Say what an apply has done and what to do next, and update the kubeconfig."""
    from kubewright.cli.ui.preview import show_preview

    plan, tell = result.plan, say if output_format == "text" else note
    name = plan.cluster
    if output_format != "text":
        show_preview(plan, output_format, "")
    if result.ready:
        count = len(plan.changes) - len(plan.deferred)
        noun = "change" if count == 1 else "changes"
        tell(f"The cluster {name} is ready, after {count or 'no'} {noun}.")
    else:
        _tell_what_is_left(run, tell, plan)
    if any(change.replaces_machines for change in plan.deferred):
        command = run.command("rolling-update", "cluster", name)
        tell(f"Machines are out of date. To see which, and to replace them:\n  {command}")
    if kubeconfig.write and (path := _merge_kubeconfig(run, name, kubeconfig)):
        tell(f"kubectl now uses the context {name}, in {path}. Try:\n  kubectl get nodes")
    else:
        tell(f"To reach it with kubectl, run:\n  {run.command('export', 'kubeconfig', name)}")


def _tell_what_is_left(run: Invocation, tell: Callable[[str], None], plan: "Plan") -> None:
    command = run.command("validate", "cluster", plan.cluster, "--wait", "15m")
    tell(f"The resources of {plan.cluster} are in place. To wait for its machines:\n  {command}")
    if any(change.service for change in plan.changes):
        command = run.command("reconcile", "cluster", plan.cluster, "--yes")
        tell(f"Its services are not applied yet. To apply them:\n  {command}")


def write_terraform(
    run: Invocation, name: str, manifest: "LoadedManifest | None", directory: Path, yes: bool
) -> None:

    with run.store() as store:
        if manifest:
            store.generate_terraform(manifest, directory, hand_over=yes)
        else:
            store.cluster(name).generate_terraform(directory, hand_over=yes)
    inside = shlex.quote(f"-chdir={directory}")
    say(f"The Terraform code of {name} is in {directory.resolve()}. To apply it:")
    say(f"  terraform {inside} init\n  terraform {inside} apply")
    say(f"To reach the cluster after that:\n  {run.command('export', 'kubeconfig', name)}")


def _merge_kubeconfig(run: Invocation, name: str, flags: KubeconfigFlags) -> str | None:
    from kubewright.lifecycle.use_cases import access
    from kubewright.pki.kubeconfig_file import kubeconfig_paths

    paths = kubeconfig_paths(None)
    with warning_of_kubeconfig():
        login = flags.admin or flags.user or access.login_in_use(paths, name)
        return str(merge_entry(paths, access.entry(run.context(), name, login)))
    return None


app = Verb("update", "Make a cluster match its stored spec.")
app.add("cluster", update_cluster)
reconcile = Verb("reconcile", "Update a cluster, and replace its outdated machines.")
reconcile.add(
    "cluster", update_cluster, "Make a cluster match its stored spec, replacing machines as needed."
)
