"""Mask the strings from SOPS files and variables in whatever is said about the services."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from kubewright.applier.hidden_fields import leaves
from kubewright.applier.secrets import Redactor
from kubewright.graph.plan import Change, Difference, Plan
from kubewright.services.rendering import RenderedService

# Charts put a hash of their Secrets into the pod template, which would let one test guesses.
_CHECKSUM = re.compile("[0-9a-f]{32,128}")


class Masking:
    def __init__(self, services: Iterable[RenderedService]) -> None:
        services = [s for s in services if s.rendering.secrets or s.rendering.earlier_secrets]
        self._with_secrets = {each.name for each in services}
        self._secrets = {
            secret
            for each in services
            for secret in (*each.rendering.secrets, *each.rendering.earlier_secrets)
        } - {""}
        self._secrets |= {each for secret in self._secrets for each in _in_base64(secret)}
        names = {name for each in services for name in (each.name, each.namespace)}
        self._redactor = Redactor(self._secrets, names)

    def text(self, text: str) -> str:
        return self._redactor.hide(text) if self._secrets else text

    def plan(self, plan: Plan) -> Plan:
        if not self._secrets:
            return plan
        return replace(
            plan,
            changes=tuple(map(self._change, plan.changes)),
            warnings=tuple(map(self.text, plan.warnings)),
            unobserved=self.text(plan.unobserved),
        )

    def _change(self, change: Change) -> Change:
        if change.kind == "Release":
            return change
        found = (
            replace(each.concealed(), field=self.text(each.field))
            if self._shows_secret(change, each)
            else replace(each, field=self.text(each.field))
            for each in change.differences
        )
        return replace(change, differences=tuple(found))

    def _shows_secret(self, change: Change, difference: Difference) -> bool:
        values = list(leaves([difference.old, difference.new], difference.field))
        may_be_hashed = change.service in self._with_secrets
        return any(
            str(value) in self._secrets
            or self.text(str(value)) != str(value)
            or (may_be_hashed and "annotations." in field and _CHECKSUM.fullmatch(str(value)))
            for field, value in values
        )


def _in_base64(secret: str) -> list[str]:
    """Return its encoding and, since a Secret's `data` is encoded already, its decoding."""
    found = [base64.b64encode(secret.encode(errors="replace")).decode()]
    with suppress(ValueError):
        found.append(base64.b64decode(secret, validate=True).decode())
    return found
