"""Sum a plan up: its totals, its changes by kind, and what is risky in it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kubewright.graph.plan import Action, Change, Disruption, Plan, Risk

SHORT_PLAN = 10
"""The most changes that are taken in at a glance, with no summary."""
_MOST_NAMED = 10
MARKS = {
    Action.CREATE: ("+", "green"),
    Action.UPDATE: ("~", "yellow"),
    Action.REPLACE: ("!", "red"),
    Action.DELETE: ("-", "red"),
}


def totals(changes: Sequence[Change]) -> str:
    counts = Counter(change.action for change in changes)
    return ", ".join(f"{counts[action]} to {action}" for action in Action if counts[action])


def worst(plan: Plan) -> str:
    found = max((each.disruption for each in plan.changes), key=list(Disruption).index)
    return f"{'The part that was compared' if plan.unobserved else 'It'} {found.phrase}."


def by_kind(plan: Plan) -> dict[str, list[Change]]:
    found: dict[str, list[Change]] = {}
    for change in plan.changes:
        found.setdefault(change.kind, []).append(change)
    return found


def risk_lines(plan: Plan) -> Iterator[str]:
    """Yield each risk, the worst first, with the changes that have it."""
    for risk in Risk:
        if changes := [each for each in plan.changes if risk in each.risks]:
            yield f"It {risk.phrase}:"
            yield from (f"  {c.action} {c.kind} {c.name}" for c in changes[:_MOST_NAMED])
            if more := changes[_MOST_NAMED:]:
                yield f"  and {len(more)} more"
