"""Name the cause of a YAML syntax error in text that was pasted from elsewhere."""

import re

_PASTED = {
    rb"^\s*```": "Remove the Markdown fence on line {}, and its partner.",
    rb"^\s*(//|/\*)": "Remove the comment on line {}, or start it with #.",
    rb"(^|[:-])\s*\xc2\xa0": "Line {} has a no-break space. Type a plain space in its place.",
}


def pasted_hint(content: bytes, first_line: int, last_line: int) -> str | None:
    """Return the fix for the first such fault in these lines. A parser often stumbles later."""
    suspects = enumerate(content.splitlines()[first_line - 1 : last_line], first_line)
    hints = (
        hint.format(number)
        for number, text in suspects
        for pattern, hint in _PASTED.items()
        if re.search(pattern, text)
    )
    return next(hints, None)
