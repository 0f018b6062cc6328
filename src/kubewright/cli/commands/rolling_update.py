"""The commands `rolling-update cluster` and `delete instance`."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kubewright.cli.parsing import options
from kubewright.cli.parsing.invocation import Invocation, invocation
from kubewright.cli.parsing.verbs import Verb
from kubewright.cli.ui.output import say, warn
from kubewright.errors import KubewrightError

if TYPE_CHECKING:
    from kubewright.clouds.fleet import Machine
    from kubewright.lifecycle.options import RollOptions


def _duration(text: str, *, positive: bool = False) -> Any:
    parser = options.positive_duration if positive else options.duration
    return typer.Option(parser=parser, metavar="DURATION", help=text)


def _strictness(flag: str, what: str) -> Any:
    text = f"Whether {what} stops the roll; it does if unset."
    return typer.Option(f"--{flag}/--no-{flag}", show_default=False, help=text)


Duration = timedelta | None
CloudOnly = Annotated[
    bool,
    typer.Option("--cloudonly", help="Neither drain nor wait for nodes. Workloads will suffer."),
]
PostDrainDelay = Annotated[
    Duration, _duration("The delay between a node's drain and its termination.")
]
DrainTimeout = Annotated[
    Duration, _duration("The timeout for a drain; 15m if unset.", positive=True)
]
ValidationTimeout = Annotated[
    Duration, _duration("The timeout for a new machine; 15m if unset.", positive=True)
]
ValidateCount = Annotated[
    int, typer.Option(min=0, metavar="N", help="How many checks in a row a new node must pass.")
]
FailOnDrain = Annotated[bool, _strictness("fail-on-drain-error", "a drain that times out")]
FailOnValidate = Annotated[bool, _strictness("fail-on-validate-error", "a node that stays down")]


def rolling_update(
    ctx: typer.Context,
    cluster: options.Cluster = None,
    yes: options.Yes = False,
    output: options.PlanFormat = "text",
    force: Annotated[
        bool, typer.Option("--force", help="Also replace machines that are up to date.")
    ] = False,
    cloudonly: CloudOnly = False,
    interactive: Annotated[
        bool, typer.Option("-i", "--interactive", help="Ask before each machine is replaced.")
    ] = False,
    instance_group: Annotated[
        list[str] | None, typer.Option(metavar="GROUP,...", help="Roll only these instance groups.")
    ] = None,
    instance_group_roles: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE,...", help="Roll only groups of this role: control-plane or node."
        ),
    ] = None,
    control_plane_interval: Annotated[
        Duration, _duration("A pause after each control-plane machine.")
    ] = None,
    node_interval: Annotated[Duration, _duration("A pause after each worker.")] = None,
    bastion_interval: Annotated[Duration, _duration("Accepted, for kOps' scripts.")] = None,
    post_drain_delay: PostDrainDelay = None,
    drain_timeout: DrainTimeout = None,
    validation_timeout: ValidationTimeout = None,
    validate_count: ValidateCount = 1,
    fail_on_drain_error: FailOnDrain = True,
    fail_on_validate_error: FailOnValidate = True,
    allow_data_loss: options.AllowDataLoss = None,
) -> None:
    """Replace the machines that are out of date, the control plane first."""
    from kubewright.lifecycle.options import RollOptions

    run = invocation(ctx)
    name = run.name(cluster)
    chosen = RollOptions(
        groups=chosen_groups(run, name, instance_group, instance_group_roles),
        force=force,
        cloud_only=cloudonly,
        validate_count=validate_count,
        fail_on_drain_error=fail_on_drain_error,
        fail_on_validate_error=fail_on_validate_error,
        confirm=_confirm if interactive else None,
        **_seconds(
            timeout=validation_timeout,
            drain_timeout=drain_timeout,
            control_plane_interval=control_plane_interval,
            node_interval=node_interval,
            post_drain_delay=post_drain_delay,
        ),
    )
    _roll(run, name, chosen, output, allow_data_loss or [], yes=yes)


def delete_instance(
    ctx: typer.Context,
    instance: Annotated[str, typer.Argument(metavar="INSTANCE", help="As in `get instances`.")],
    yes: options.Yes = False,
    cloudonly: CloudOnly = False,
    post_drain_delay: PostDrainDelay = None,
    drain_timeout: DrainTimeout = None,
    validation_timeout: ValidationTimeout = None,
    validate_count: ValidateCount = 1,
    fail_on_drain_error: FailOnDrain = True,
    fail_on_validate_error: FailOnValidate = True,
) -> None:
    """Drain and delete one machine. Its group gets a new one in its place."""
    from kubewright.lifecycle.options import RollOptions
    from kubewright.lifecycle.self_managed.rolling_update import for_instance
    from kubewright.lifecycle.workloads.local_volumes import group_loss_name

    run = invocation(ctx)
    name = run.name(ask_kubectl=False)
    chosen = RollOptions(
        cloud_only=cloudonly,
        validate_count=validate_count,
        fail_on_drain_error=fail_on_drain_error,
        fail_on_validate_error=fail_on_validate_error,
        **_seconds(
            timeout=validation_timeout,
            drain_timeout=drain_timeout,
            post_drain_delay=post_drain_delay,
        ),
    )
    chosen = for_instance(run.context(), name, instance, chosen)
    _roll(run, name, chosen, "text", list(map(group_loss_name, chosen.groups or ())), yes=yes)


def _seconds(**lengths: timedelta | None) -> dict[str, Any]:
    return {name: length.total_seconds() for name, length in lengths.items() if length}


def _confirm(machine: "Machine") -> bool:
    try:
        return typer.confirm(f"Drain and remove {machine.name}?", err=True)
    except typer.Abort:
        return False


def _roll(
    run: Invocation,
    name: str,
    chosen: "RollOptions",
    output_format: str,
    allowed: Sequence[str],
    *,
    yes: bool,
) -> None:
    from kubewright.cli.data_loss import explaining_refusal, how_to_apply
    from kubewright.cli.ui.preview import show_preview
    from kubewright.cli.ui.progress import Lines

    if not yes:
        with run.store() as store:
            plan = store.cluster(name).plan_rolling_update(chosen)
        show_preview(plan, output_format, how_to_apply(plan, allowed))
        return
    # A live display would draw over the questions.
    with explaining_refusal(run), run.store(Lines() if chosen.confirm else None) as store:
        plan = store.cluster(name).rolling_update(chosen, allow_data_loss=allowed)
    if output_format != "text":
        show_preview(plan, output_format, "")
        return
    for warning in plan.warnings:
        warn(warning)
    done = "".join(f"\n  {change.heading}" for change in plan.changes)
    say(f"Rolled the cluster {name}:{done}" if done else f"No machine of {name} needed replacing.")


app = Verb("rolling-update", "Replace a cluster's outdated machines.")
app.add("cluster", rolling_update)


def chosen_groups(
    run: Invocation, name: str, groups: list[str] | None, roles: list[str] | None
) -> set[str] | None:
    """Return the groups that --instance-group and --instance-group-roles select."""
    from kubewright.errors import Invalid
    from kubewright.lifecycle.use_cases.rolling_update import select_groups
    from kubewright.spec.model.roles import to_role

    try:
        known = list(map(to_role, options.listed(roles)))
    except Invalid as error:
        raise KubewrightError(f"--instance-group-roles: {error.message}.", fix=error.fix) from None
    return select_groups(run.context(), name, options.listed(groups), known)
