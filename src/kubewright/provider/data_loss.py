"""Explain a refusal to destroy data in terms of the attribute `allow_data_loss`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager

from kubewright.graph.data_loss import DataLossRefused, check_data_loss, unmatched_warnings
from kubewright.graph.plan import Plan
from kubewright.provider.protocol.handlers import Call, Diagnostic, Refused
from kubewright.provider.protocol.unknown import is_known
from kubewright.provider.protocol.values import Values

_NAME = "allow_data_loss"


def allowed(values: Values) -> list[str]:
    return list(values.get(_NAME, ()))


def check_allowed_names(config: Values) -> None:
    if isinstance(names := config.get(_NAME), list) and None in names:
        raise Refused([Diagnostic(f"{_NAME} holds a null", "Remove it.", (_NAME,))])


def check_plan(call: Call, plan: Plan, config: Values) -> None:
    """Refuse a plan that destroys data. If the set is not known yet, the apply checks it."""
    if not is_known(config.get(_NAME)):
        return
    with explained(config):
        check_data_loss(plan, allowed(config))
    if unmatched := unmatched_warnings(plan, allowed(config)):
        fix = "Remove a name once its apply is done, so that it cannot allow a later mistake."
        call.warn(f"{_NAME} has names that are not needed", "\n".join([*unmatched, fix]), (_NAME,))


@contextmanager
def explained(values: Values) -> Iterator[None]:
    """Turn the guard's refusal into an error that shows the HCL which allows the loss."""
    try:
        yield
    except DataLossRefused as error:
        summary, _, listed = error.message.partition("\n")
        names = json.dumps(sorted({*allowed(values), *error.names}), ensure_ascii=False)
        # In an HCL string, these would start a template.
        names = names.replace("${", "$${").replace("%{", "%%{")
        fix = "If that is a mistake, correct the configuration. To destroy the data, set:"
        detail = f"{listed}\n\n{fix}\n  {_NAME} = {names}"
        raise Refused([Diagnostic(summary.removesuffix("."), detail)]) from None
