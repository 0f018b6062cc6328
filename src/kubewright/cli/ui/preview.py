"""Print a plan as text, JSON or Markdown."""

from collections.abc import Iterator

import typer

from kubewright.cli.ui.markdown import markdown
from kubewright.cli.ui.output import say, say_json, warn
from kubewright.cli.ui.summary import MARKS, SHORT_PLAN, by_kind, risk_lines, totals, worst
from kubewright.graph.plan import Change, Plan


def show_preview(plan: Plan, output_format: str, next_step: str) -> None:
    if output_format == "json":
        say_json(plan.to_data())
        return
    if output_format == "markdown":
        say(markdown(plan))
        return
    for warning in plan.warnings:
        warn(warning)
    if plan.unobserved:
        say(f"The preview of the cluster {plan.cluster} is incomplete. {plan.unobserved}")
    elif not plan.changes:
        say(f"No changes for the cluster {plan.cluster}.")
    if not plan.changes:
        _list_not_compared(plan)
        return
    lines = [line for change in plan.changes for line in _change(change)]
    say("\n".join([f"Changes for the cluster {plan.cluster}:", "", *_summary(plan), *lines, ""]))
    _list_not_compared(plan)
    say(f"Plan: {totals(plan.changes)}. {worst(plan)}")
    if plan.unobserved:
        say("The preview is incomplete: an apply may change more.")
    say(next_step)


def _list_not_compared(plan: Plan) -> None:
    if plan.not_compared:
        say("\n  ".join(["Not compared, since they are secret:", *plan.not_compared]) + "\n")


def _summary(plan: Plan) -> Iterator[str]:
    """Yield the counts by kind and the risks. In a short plan, each heading says its disruption."""
    is_long = len(plan.changes) > SHORT_PLAN
    if is_long:
        kinds = by_kind(plan)
        width = max(map(len, kinds))
        yield from (f"  {kind:<{width}}  {totals(each)}" for kind, each in kinds.items())
        yield ""
    if (is_long or any(each.exposure for each in plan.changes)) and (risks := [*risk_lines(plan)]):
        yield from (typer.style(f"  {line}", fg="red") for line in risks)
        yield ""


def _change(change: Change) -> Iterator[str]:
    mark, color = MARKS[change.action]
    yield "  " + typer.style(f"{mark} {change.heading}", fg=color)
    yield from (f"  {line}" for line in change.details())
