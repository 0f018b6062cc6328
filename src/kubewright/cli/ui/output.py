"""Print results to stdout, and everything else to stderr."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import typer

from kubewright.errors import InvalidInput, KubewrightError


def say(text: str, *, end: str = "\n") -> None:
    typer.echo(text + end, nl=False, color=_color())


def note(text: str) -> None:
    typer.echo(text, err=True, color=_color())


def warn(text: object) -> None:
    note(f"{typer.style('Warning:', fg='yellow')} {_visible(str(text))}")


def explain(error: KubewrightError | OSError) -> None:
    text = str(error)
    if isinstance(error, OSError):
        text = error.strerror or text
        if error.filename:
            text = f"{error.filename}: {text}"
    elif isinstance(error, InvalidInput) and len(error.problems) > 1:
        text = f"{len(error.problems)} problems\n{text}"
    complain(text, error)


def complain(text: str, error: BaseException | None = None) -> None:
    notes = getattr(error, "__notes__", [])
    note("\n".join([f"{typer.style('Error:', fg='red')} {_visible(text)}", *notes]))


def say_json(data: object) -> None:
    say(json.dumps(data, indent=2, default=str))


def say_documents(
    documents: Sequence[Mapping[str, Any]], output_format: str, *, lone: bool = False
) -> None:
    """Print documents as YAML or JSON.

    In JSON they are an array, unless exactly one was asked for.
    """
    from kubewright.spec.loader import dump_yaml

    if output_format == "json":
        say_json(documents[0] if lone else documents)
    else:
        say(dump_yaml(documents), end="")


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table that awk can read: it is never wrapped or cut, and has no empty cell."""
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say("\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def _visible(text: str) -> str:
    """Escape invisible characters, which are often the very fault in the input that a message
    quotes.
    """
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None or value == "" else str(value)


def _color() -> bool | None:
    """Return False if NO_COLOR is set, and otherwise None, which means color only on a terminal."""
    return False if os.environ.get("NO_COLOR") else None
