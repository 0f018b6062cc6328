"""Extend Typer to parse a command line as kOps does."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import chain, takewhile
from typing import TYPE_CHECKING

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from kubewright.cli.parsing import kops
from kubewright.errors import KubewrightError

if TYPE_CHECKING:
    from typer import _click

PROGRAM = "kubewright"


class Verb(typer.Typer):
    """A group of commands."""

    def __init__(self, name: str, summary: str) -> None:
        super().__init__(
            name=name,
            help=summary,
            short_help=summary,
            cls=_Group,
            add_completion=False,
            # Importing rich to draw the help would double the time that it takes.
            rich_markup_mode=None,
            context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        )

    def add(
        self,
        name: str,
        function: Callable[..., None],
        text: str | None = None,
        *,
        passes_on: bool = False,
    ) -> None:
        """Add a command. `text` takes the place of the function's docstring.

        With `passes_on`, its arguments are another program's, and are left in `ctx.args`.
        """
        # Left to itself, Typer cuts a summary off where it could wrap it.
        summary = (text or function.__doc__ or "").partition("\n")[0]
        self.command(
            name, cls=_PassingCommand if passes_on else _Command, help=text, short_help=summary
        )(function)


def share_options(group: TyperGroup) -> None:
    """Let every command below `group` take the options whose value the Invocation collects."""
    shared = [option for option in group.params if not option.expose_value]
    for command in group.commands.values():
        command.params += shared
        if isinstance(command, TyperGroup):
            share_options(command)


class _Command(TyperCommand):
    def parse_args(self, ctx: _click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _translated(ctx, args))


class _PassingCommand(TyperCommand):
    def parse_args(self, ctx: _click.Context, args: list[str]) -> list[str]:
        super().parse_args(ctx, args if args in (["--help"], ["-h"]) else [])
        ctx.args = args
        return args


class _Group(TyperGroup):
    def parse_args(self, ctx: _click.Context, args: list[str]) -> list[str]:
        if not args and not ctx.resilient_parsing and not self.invoke_without_command:
            args = ["--help"]
        elif not ctx.parent and args[:1] == ["help"]:
            args = [*takewhile(lambda word: not word.startswith("-"), args[1:]), "--help"]
        elif not ctx.parent and args == ["--version"]:
            args = ["version"]
        return super().parse_args(ctx, _translated(ctx, args))

    def resolve_command(
        self, ctx: _click.Context, args: list[str]
    ) -> tuple[str | None, _click.Command | None, list[str]]:
        default = kops.DEFAULT_COMMANDS.get(_path(ctx))
        if default and not self.get_command(ctx, args[0]):
            if close := get_close_matches(args[0], self.commands, 1, 0.8):
                ctx.with_resource(_suggesting(f"{ctx.command_path} {close[0]}"))
            args = [default, *args]
        return super().resolve_command(ctx, args)

    def list_commands(self, ctx: _click.Context) -> list[str]:
        return sorted(self.commands)

    def get_command(self, ctx: _click.Context, cmd_name: str) -> _click.Command | None:
        spellings = next((words for words in kops.SYNONYMS if cmd_name in words), (cmd_name,))
        found = next((self.commands[word] for word in spellings if word in self.commands), None)
        to_come = kops.COMMANDS_TO_COME & {f"{_path(ctx)} {word}".strip() for word in spellings}
        if to_come and not found and not ctx.resilient_parsing:
            raise KubewrightError(f"`{min(to_come)}` is a kOps command that is not supported yet.")
        return found


@contextmanager
def _suggesting(command: str) -> Iterator[None]:
    """Name the command that a failed one's argument may be a misspelling of."""
    try:
        yield
    except KubewrightError as error:
        error.add_note(f"Did you mean `{command}`?")
        raise


def _path(ctx: _click.Context) -> str:
    """Return the words after the program's name, each in its usual spelling."""
    return f"{_path(ctx.parent)} {ctx.command.name}".strip() if ctx.parent else ""


def _translated(ctx: _click.Context, args: list[str]) -> list[str]:
    options = {
        flag: option
        for option in ctx.command.params
        if isinstance(option, TyperOption)
        for flag in option.opts
    }
    words: list[str] = []
    switches: dict[TyperOption, list[str]] = {}
    refused = []
    rest = iter(args)
    for word in rest:
        if word == "--" or (isinstance(ctx.command, TyperGroup) and not word.startswith("-")):
            words += (word, *rest)
            break
        joined, word = _split_short_flags(word, options)
        switches |= {options[each]: [each] for each in joined}
        typed, equals, value = word.partition("=")
        flag = typed if typed in options else kops.OLD_FLAGS.get(typed, typed)
        if (option := options.get(flag)) and option.is_flag:
            # The last one counts, so that --yes=false takes back an earlier --yes.
            on = kops.BOOLEANS.get(value.lower()) if equals else True
            switches[option] = [flag] if on else option.secondary_opts
            if on is None:
                refused.append(f"{typed} must be true or false, not {value!r}.")
        elif option:
            words += (pair := _valued(flag, value if equals else None, rest))
            if not words[-1]:
                # Most likely an unset variable, for which the default could be the wrong place.
                refused.append(f"{typed} is empty. Give it a value, or leave it out.")
            elif not option.multiple and (first := _first_value(ctx, option, pair[-1])) != pair[-1]:
                refused.append(f"{typed} takes one value, and is given {first!r} and {pair[-1]!r}.")
        elif kops.has_flag(_path(ctx), _unjoined(flag)):
            refused.append(f"{_unjoined(typed)} is a kOps flag that is not supported yet.")
        else:
            words.append(word)
    if refused and not ctx.resilient_parsing:
        raise KubewrightError("\n".join(refused), fix=f"See: {ctx.command_path} --help")
    return [*chain.from_iterable(switches.values()), *words]


def _split_short_flags(word: str, options: dict[str, TyperOption]) -> tuple[list[str], str]:
    """Split a word such as -yojson into its leading switches and the rest: -y, and -o=json."""
    switches: list[str] = []
    while re.fullmatch(r"-\w[^=].*", word) and (option := options.get(word[:2])):
        if not option.is_flag:
            return switches, f"{word[:2]}={word[2:]}"
        switches.append(word[:2])
        word = f"-{word[2:]}"
    return switches, word


def _first_value(ctx: _click.Context, option: TyperOption, value: str) -> str:
    """Remember a flag's first value in `meta`, which a command shares with its groups."""
    first: str = ctx.meta.setdefault(f"{PROGRAM}.{option.opts[-1]}", value)
    return first


def _unjoined(flag: str) -> str:
    """Return a flag without the value that a short one may run into, as in -v2."""
    return flag if flag.startswith("--") else flag[:2]


def _valued(flag: str, value: str | None, rest: Iterator[str]) -> list[str]:
    if value is None:
        value = kops.BARE_VALUES.get(flag) or next(rest, None)
    return [flag] if value is None else [flag, value]
