"""Write a plan for a pull request. Text from users or the cluster stays inside a code fence."""

import re
from collections.abc import Iterable, Sequence

from kubewright.cli.ui.summary import MARKS, SHORT_PLAN, by_kind, risk_lines, totals, worst
from kubewright.graph.plan import Change, Plan, Risk

# GitHub refuses a comment of more than 65,536 characters.
_MOST_CHARACTERS = 60_000
_MOST_FOR_WARNINGS = 10_000
_CUT = "This is cut short. The preview as text has all of it."


def markdown(plan: Plan) -> str:
    parts = [f"### Cluster `{plan.cluster}`" + (": incomplete preview" if plan.unobserved else "")]
    if plan.unobserved:
        parts.append("**This preview is incomplete:** an apply may change more. See the warning.")
    if plan.changes:
        parts.append(f"{totals(plan.changes)}. **{worst(plan)}**")
    elif not plan.unobserved:
        parts.append("No changes.")
    if plan.data_losses:
        parts.append("An apply needs `--allow-data-loss` for each object that loses data.")
    if plan.not_compared:
        text = _fenced("\n".join(plan.not_compared)[:_MOST_FOR_WARNINGS])
        title = f"Secret values that were not compared: {len(plan.not_compared)}"
        parts.append(f"<details><summary>{title}</summary>\n\n{text}\n\n</details>")
    warnings = (f"# Warning: {line}" for each in plan.warnings for line in each.splitlines())
    first = "\n".join([*risk_lines(plan), *warnings])
    whole = _fenced("\n".join(filter(None, [first, _lines(plan.changes, details=True)])))
    if len(plan.changes) <= SHORT_PLAN and len(whole) + sum(map(len, parts)) < _MOST_CHARACTERS:
        return "\n\n".join(filter(None, [*parts, whole]))
    parts += filter(None, [_fenced(first[:_MOST_FOR_WARNINGS])])
    sections, is_whole = _sections(plan, _MOST_CHARACTERS - sum(map(len, parts)))
    is_whole = is_whole and len(first) <= _MOST_FOR_WARNINGS
    return "\n\n".join([*parts, *sections, *([] if is_whole else [_CUT])])


def _sections(plan: Plan, room: int) -> tuple[list[str], bool]:
    """Return a folded section for each kind, and whether all fit.

    Every kind gets its count, then its names, then its fields. Risky and small kinds go first.
    """
    kinds = by_kind(plan)
    full = {kind: _section(kind, each, _lines(each, details=True)) for kind, each in kinds.items()}
    named = {
        kind: _section(kind, each, _lines(each, details=False)) for kind, each in kinds.items()
    }
    chosen = {kind: _section(kind, each, "") for kind, each in kinds.items()}

    def rank(kind: str) -> tuple[int, int]:
        risks = (list(Risk).index(risk) for change in kinds[kind] for risk in change.risks)
        return min(risks, default=len(Risk)), len(full[kind])

    for texts in (named, full):
        for kind in sorted(kinds, key=rank):
            if sum(len(each) + 2 for each in (chosen | {kind: texts[kind]}).values()) <= room:
                chosen[kind] = texts[kind]
    return list(chosen.values()), chosen == full


def _section(kind: str, changes: Sequence[Change], text: str) -> str:
    # The kind of a service's object is the user's text.
    title = f"{re.sub('[^A-Za-z0-9]', '', kind)}: {totals(changes)}"
    return f"<details><summary>{title}</summary>\n\n{_fenced(text) or 'Left out.'}\n\n</details>"


def _lines(changes: Iterable[Change], *, details: bool) -> str:
    return "\n".join(
        line
        for change in changes
        for line in (
            f"{MARKS[change.action][0]} {change.heading}",
            *(change.details() if details else ()),
        )
    )


def _fenced(text: str) -> str:
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    return f"{fence}diff\n{text}\n{fence}" if text else ""
