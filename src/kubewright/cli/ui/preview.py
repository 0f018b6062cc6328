"""Print a plan as text, JSON or Markdown."""

import re
from collections import Counter
from collections.abc import Iterator

import typer

from kubewright.cli.ui.output import say, say_json, warn
from kubewright.graph.plan import Action, Change, Disruption, Plan

_MARKS = {
    Action.CREATE: ("+", "green"),
    Action.UPDATE: ("~", "yellow"),
    Action.REPLACE: ("!", "red"),
    Action.DELETE: ("-", "red"),
}
# GitHub refuses a comment of more than 65,536 characters.
_MOST_CHARACTERS = 60_000


def show_preview(plan: Plan, output_format: str, next_step: str) -> None:
    if output_format == "json":
        say_json(plan.to_data())
        return
    if output_format == "markdown":
        say(_markdown(plan))
        return
    for warning in plan.warnings:
        warn(warning)
    if plan.unobserved:
        say(f"The preview of the cluster {plan.cluster} is incomplete. {plan.unobserved}")
    elif not plan.changes:
        say(f"No changes for the cluster {plan.cluster}.")
    if not plan.changes:
        return
    lines = [line for change in plan.changes for line in _change(change)]
    say("\n".join([f"Changes for the cluster {plan.cluster}:", "", *lines, ""]))
    say(f"Plan: {_totals(plan)}. {_worst(plan)}")
    if plan.unobserved:
        say("The preview is incomplete: an apply may change more.")
    say(next_step)


def _markdown(plan: Plan) -> str:
    """Return the plan for a pull request.

    Text from users or the cluster stays inside a code fence.
    """
    parts = [f"### Cluster `{plan.cluster}`" + (": incomplete preview" if plan.unobserved else "")]
    if plan.unobserved:
        parts.append("**This preview is incomplete:** an apply may change more. See the warning.")
    if plan.changes:
        parts.append(f"{_totals(plan)}. **{_worst(plan)}**")
    elif not plan.unobserved:
        parts.append("No changes.")
    if plan.data_losses:
        parts.append("An apply needs `--allow-data-loss` for each object that loses data.")
    lines = [f"# Warning: {line}" for warning in plan.warnings for line in warning.splitlines()]
    headings = [f"{_MARKS[change.action][0]} {change.heading}" for change in plan.changes]
    whole = [
        line
        for heading, change in zip(headings, plan.changes, strict=True)
        for line in (heading, *change.details())
    ]
    if len(text := "\n".join(lines + whole)) > _MOST_CHARACTERS:
        ranks = [list(Disruption).index(change.disruption) for change in plan.changes]
        worst_first = sorted(zip(ranks, headings, strict=True), key=lambda pair: -pair[0])
        text = "\n".join([*(heading for _, heading in worst_first), *lines])[:_MOST_CHARACTERS]
        parts.append("This is cut short. The preview as text has all of it.")
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    return "\n\n".join([*parts, f"{fence}diff\n{text}\n{fence}"] if text else parts)


def _totals(plan: Plan) -> str:
    counts = Counter(change.action for change in plan.changes)
    return ", ".join(f"{counts[action]} to {action}" for action in Action if counts[action])


def _worst(plan: Plan) -> str:
    worst = max((each.disruption for each in plan.changes), key=list(Disruption).index)
    return f"{'The part that was compared' if plan.unobserved else 'It'} {worst.phrase}."


def _change(change: Change) -> Iterator[str]:
    mark, color = _MARKS[change.action]
    yield "  " + typer.style(f"{mark} {change.heading}", fg=color)
    yield from (f"  {line}" for line in change.details())
