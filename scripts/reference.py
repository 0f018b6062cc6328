"""Writes the generated docs: fields.md, attributes.md and the second half of commands.md."""

import inspect
from collections.abc import Iterator
from pathlib import Path

from typer.core import TyperCommand, TyperGroup, TyperOption

from kubewright.cli.main import command_tree
from kubewright.provider.reference import attribute_reference
from kubewright.spec.schema import field_reference

DOCS = Path(__file__).parent.parent / "docs"
MARKER = "<!-- `make docs` generates everything below this line. -->\n"


def pages() -> dict[Path, str]:
    commands = DOCS / "commands.md"
    written = commands.read_text().partition(MARKER)[0]
    root = command_tree()
    shared = {flag for option in root.params for flag in option.opts}
    generated = "\n".join(_sections(root, "kubewright", shared))
    return {
        DOCS / "fields.md": field_reference(),
        DOCS / "attributes.md": attribute_reference(),
        commands: f"{written}{MARKER}{generated}\n",
    }


def _sections(command: TyperCommand | TyperGroup, path: str, shared: set[str]) -> Iterator[str]:
    if not isinstance(command, TyperGroup) or command.invoke_without_command:
        yield from _section(command, path, shared)
    if isinstance(command, TyperGroup):
        for name in sorted(command.commands):
            yield from _sections(command.commands[name], f"{path} {name}", shared)


def _section(command: TyperCommand | TyperGroup, path: str, shared: set[str]) -> Iterator[str]:
    arguments, rows = [], []
    for one in command.params:
        if not isinstance(one, TyperOption):
            arguments.append(one.metavar if one.required else f"[{one.metavar}]")
        elif not one.hidden and not shared.intersection(one.opts):
            rows.append(_row(one))
    yield from ("", f"### `{' '.join([path, *arguments])}`", "", inspect.cleandoc(command.help))
    if rows:
        yield from ("", "| Flag | Meaning |", "|---|---|", *rows)


def _row(option: TyperOption) -> str:
    flags = ", ".join([*option.opts, *option.secondary_opts])
    value = "" if option.is_flag else option.display_type_rich(None).strip("<>").replace("|", r"\|")
    usage = flags + (value if value.startswith("[") else f" {value}").rstrip()
    default = (
        "" if option.is_flag or option.default in (None, "") else f" Default: {option.default}."
    )
    return f"| `{usage}` | {option.help}{' Required.' if option.required else default} |"


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
