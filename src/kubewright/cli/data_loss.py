"""Explain a refusal to destroy data in terms of the flag `--allow-data-loss`."""

import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from kubewright.cli.parsing.invocation import Invocation
from kubewright.errors import KubewrightError
from kubewright.graph import data_loss
from kubewright.graph.plan import Plan


def how_to_apply(plan: Plan, allowed: Collection[str]) -> str:
    """Return a preview's last words: the flags that would carry out the plan."""
    if losses := data_loss.refused(plan, allowed):
        flags = shlex.join(["--yes", *data_loss.flags(losses)])
        return f"To make these changes and destroy that data, add:\n  {flags}"
    return "Add --yes to make these changes."


@contextmanager
def explaining_refusal(run: Invocation) -> Iterator[None]:
    """Turn the guard's refusal into an error that prints the command which allows the loss."""
    try:
        yield
    except data_loss.DataLossRefused as refusal:
        if not refusal.fix:
            raise
        command = run.repeated(*data_loss.flags(refusal.losses))
        fix = f"If that is a mistake, correct the spec. To destroy the data, run:\n  {command}"
        raise KubewrightError(refusal.message, fix=fix) from None
