"""Keep secrets out of the messages of Helm, kustomize and the API server.

The values that we know are hidden wherever they appear. The places where those tools quote their
input are hidden too, for values that we do not know, such as the one that a field had before.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote_plus

from kubewright.applier.hidden_fields import hidden_in, hidden_values, leaves
from kubewright.kube.client import Object
from kubewright.redaction import HIDDEN, without_logins

# Hiding every "1" or "no" would garble the message, and so give the value away. A shorter value
# is hidden only in quotes, and one that is not long only as a whole word.
_SHORTEST, LONG = 4, 8
_BASE64 = re.compile(r"[A-Za-z0-9+/]{8,}={0,2}")
_GO_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&"}

# In each pattern, the first group stays and the rest of the match is hidden.
_QUOTED_BY_PARSERS = re.compile(
    r"(cannot (?:unmarshal|decode) !\S* )`.*?`(?= into | as a )"
    r"|(cannot unmarshal number )\S+(?= into )"
    r"|(cannot (?:unmarshal|decode) )![^!\s]\S*.*?(?= into | as a )"
    r"|((?:unknown anchor|yaml: anchor) )'.*?'"
    r"|(template: gotpl:\d+: [^\"\n]*)\"[^\n]*\""
    r"|(invalid map key: |unsupported map key of type: |node contents:).*"
    r"|()(?:map\[[\w {}]+\]interface \{\}|\[\]interface \{\}|\[\]byte|\[\]uint8)\{.*\}"
    r"|(valueUnstructured\{Value:).*(?=\})",
    re.DOTALL,
)
_QUOTED_BY_SERVER = re.compile(
    r"((?:Invalid|Unsupported|Duplicate) value: )"
    r"(?:\"(?:[^\"\\]|\\.)*\"|[\w.*&\[\]]*[{\[].*[}\]](?=: )|[-\d.e+]+)"
    # It answers a forbidden update with a diff of the old and the new object.
    r"|(\n)(?:@@ |[\s\xa0]*\w+\.\w+\{\n)(?s:.*)"
)


def without_secrets(text: str, bodies: Iterable[Object]) -> str:
    """Hide the data of the Secrets among these objects, and their inline and patched values."""
    private = [body for body in bodies if body["kind"] == "Secret" or hidden_in(body)]
    if not private:
        return without_logins(text)
    text = hide_matches(_QUOTED_BY_SERVER, without_quoted_input(text))
    return Redactor(private_values(private), names_of(private)).hide(text)


def without_quoted_input(text: str) -> str:
    """Hide the input that Go's YAML, JSON and template parsers quote in a message."""
    return hide_matches(_QUOTED_BY_PARSERS, text)


def hide_matches(pattern: re.Pattern[str], text: str) -> str:
    """Keep the group that took part in each match, and hide the rest of the match."""
    return pattern.sub(lambda match: match[match.lastindex or 0] + HIDDEN, text)


def private_values(bodies: Iterable[Object]) -> Iterator[Any]:
    for body in bodies:
        yield from hidden_values(body)
        if body["kind"] == "Secret":
            for _, value in leaves([body.get("data"), body.get("stringData")]):
                yield value
                with suppress(ValueError):
                    yield base64.b64decode(str(value)).decode()


def names_of(bodies: Iterable[Object]) -> Iterator[str]:
    """Yield the words by which a message names these objects."""
    for body in bodies:
        metadata = body["metadata"]
        yield from (body["kind"], metadata["name"], metadata.get("namespace") or "default")


class Redactor:
    """Hides values, also escaped or in base64. `names` stay, since every plan shows those."""

    def __init__(self, values: Iterable[Any], names: Iterable[str] = (), shortest: int = 1) -> None:
        self._names = set(names)
        spellings = {each for value in values for each in _spellings(value)} - self._names
        self._spellings = [each for each in spellings if len(each) >= shortest]

    def hide(self, text: str) -> str:
        found = [each for each in self._spellings if each in text]
        if found:
            # A name that holds a value, as web-data holds web, stays whole.
            kept = [name for name in self._names if name in text and len(name) >= _SHORTEST]
            words = sorted({*found, *kept, HIDDEN}, key=len, reverse=True)
            text = re.sub(
                "|".join(map(_pattern, words)),
                lambda match: match[0] if match[0] in self._names else HIDDEN,
                text,
            )
        return without_logins(_BASE64.sub(self._hide_encoded, text))

    def _hide_encoded(self, match: re.Match[str]) -> str:
        with suppress(ValueError):
            decoded = base64.b64decode(match[0].rstrip("=") + "==").decode()
            if any(len(each) >= _SHORTEST and each in decoded for each in self._spellings):
                return HIDDEN
        return match[0]


def _spellings(value: Any) -> Iterator[str]:
    if isinstance(value, bool):
        return
    if isinstance(value, int) and 10**6 <= abs(value) < 10**21:
        # Helm holds every number as a float, which Go prints in this form.
        yield re.sub(r"\.?0*e", "e", f"{value:.{len(str(abs(value))) - 1}e}")
    text = str(value)
    if len(text) >= _SHORTEST:
        yield from (
            base64.b64encode(text.encode(errors="replace")).decode(),
            quote_plus(text, errors="replace"),
        )
    for part in (text, *(line.strip() for line in text.splitlines())):
        escaped = json.dumps(part, ensure_ascii=False)[1:-1]
        yield from (part, escaped, escaped.translate(_GO_ESCAPES), json.dumps(escaped)[1:-1])


def _pattern(word: str) -> str:
    if len(word) >= LONG:
        return re.escape(word)
    if len(word) >= _SHORTEST:
        return rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
    return rf"(?<=[\"'`]){re.escape(word)}(?=[\"'`])"
