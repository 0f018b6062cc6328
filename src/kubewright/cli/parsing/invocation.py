"""The cluster and the state store that one command line names."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated

import typer

from kubewright.cli.parsing.verbs import PROGRAM
from kubewright.cli.ui.output import note
from kubewright.errors import KubewrightError

if TYPE_CHECKING:
    from kubewright.api.store import Store
    from kubewright.events import Listener
    from kubewright.lifecycle.context import Context


@dataclass
class Invocation:
    names: list[str] = field(default_factory=list)
    states: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    verbose: bool = False

    def given_name(self, argument: str | None = None) -> str | None:
        """Return the name that is on the command line."""
        return _one("cluster", self.names if argument is None else [argument, *self.names])

    def default_name(self) -> str | None:
        variables = ("KUBEWRIGHT_CLUSTER_NAME", "KOPS_CLUSTER_NAME")
        return next(filter(None, map(os.environ.get, variables)), None)

    def name(self, argument: str | None = None, *, ask_kubectl: bool = True) -> str:
        name = self.given_name(argument) or self.default_name()
        if not name and ask_kubectl:
            from kubewright.pki.kubeconfig_file import current_context, kubeconfig_paths

            if name := current_context(kubeconfig_paths(None)):
                note(f"Using the cluster {name}, from kubectl's current context.")
        if not name:
            raise KubewrightError(
                "No cluster is named.", fix="Add --name CLUSTER, or set KUBEWRIGHT_CLUSTER_NAME."
            )
        return name

    def context(self) -> "Context":
        from kubewright.lifecycle.context import Context
        from kubewright.store.state import open_state

        return Context(open_state(_one("state store", self.states)))

    @contextmanager
    def working(self, listener: "Listener | None" = None) -> Iterator["Context"]:
        """Yield a context whose progress is shown. Print results after leaving the block."""
        from kubewright.cli.ui.progress import progress

        with nullcontext(listener) if listener else progress(verbose=self.verbose) as shown:
            yield replace(self.context(), listener=shown)

    @contextmanager
    def store(self, listener: "Listener | None" = None) -> Iterator["Store"]:
        """Yield the store, with its progress shown. Print results after leaving the block."""
        from kubewright.api.store import Store

        with self.working(listener) as context:
            yield Store(context)

    def command(self, *words: str) -> str:
        """Return a command to suggest, which reaches the same store as this one."""
        state = ["--state", self.states[0]] if self.states else []
        return shlex.join([PROGRAM, *words, *state])

    def repeated(self, *flags: str) -> str:
        """Return this very command line, with more flags."""
        end = self.arguments.index("--") if "--" in self.arguments else len(self.arguments)
        return shlex.join([PROGRAM, *self.arguments[:end], *flags, *self.arguments[end:]])


def invocation(ctx: typer.Context) -> Invocation:
    return ctx.ensure_object(Invocation)


def _one(what: str, given: list[str]) -> str | None:
    if "" in given:
        # Most likely an unset variable. A default in its place could be the wrong cluster.
        raise KubewrightError(f"The {what}'s name is empty.", fix="Give one, or leave it out.")
    if len(distinct := list(dict.fromkeys(given))) > 1:
        message = f"More than one {what} is named: {', '.join(distinct)}."
        raise KubewrightError(message, fix="Name only one.")
    return given[0] if given else None


def _collect_names(ctx: typer.Context, values: list[str] | None) -> None:
    invocation(ctx).names += values or []
    if not ctx.resilient_parsing:
        _one("cluster", invocation(ctx).names)


def _collect_states(ctx: typer.Context, values: list[str] | None) -> None:
    invocation(ctx).states += values or []
    if not ctx.resilient_parsing:
        _one("state store", invocation(ctx).states)


def _collect_verbosity(ctx: typer.Context, level: int | None) -> None:
    invocation(ctx).verbose |= bool(level)


Name = Annotated[
    list[str] | None,
    typer.Option(
        "--name",
        metavar="CLUSTER",
        help="The cluster.",
        callback=_collect_names,
        expose_value=False,
    ),
]
StateUrl = Annotated[
    list[str] | None,
    typer.Option(
        "--state",
        metavar="URL",
        help="The state store: file://, s3://, gs:// or az://.",
        callback=_collect_states,
        expose_value=False,
    ),
]


Verbosity = Annotated[
    int | None,
    typer.Option(
        "-v",
        "--v",
        metavar="LEVEL",
        help="Above 0, also log each step's start and its waits.",
        callback=_collect_verbosity,
        expose_value=False,
    ),
]
