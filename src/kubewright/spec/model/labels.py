"""Node labels and taints, by the rules that the API server applies to them."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from kubewright.errors import Invalid
from kubewright.spec.model.values import Text, choose, describe
from kubewright.spec.names import is_dns_name

_WORD = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_WORD_RULE = "up to 63 letters, digits and the signs - _ ., with a letter or digit at each end"
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


def parse_taint(text: str) -> Taint:
    pair, colon, effect = text.rpartition(":")
    if not colon:
        fix = "Write key=value:Effect or key:Effect, like dedicated=web:NoSchedule."
        raise Invalid(f"{describe(text)} is not a taint", fix)
    if effect not in _EFFECTS:
        raise Invalid(f"{describe(effect)} is not a taint's effect", choose(effect, _EFFECTS))
    key, _, value = pair.partition("=")
    return Taint(_check_key(key), _check_value(value), effect)


def _check_key(key: str) -> str:
    prefix, slash, name = key.rpartition("/")
    if not _WORD.fullmatch(name) or (slash and not is_dns_name(prefix)):
        fix = f"Use {_WORD_RULE}. A prefix like example.com/ may come first."
        raise Invalid(f"{describe(key)} is not a valid key", fix)
    return key


def _check_value(value: str) -> str:
    if value and not _WORD.fullmatch(value):
        raise Invalid(f"{describe(value)} is not a valid value", f"Use {_WORD_RULE}.")
    return value


def _check_taint(text: str) -> str:
    parse_taint(text)
    return text


LabelKey = Annotated[Text, AfterValidator(_check_key)]
LabelValue = Annotated[Text, AfterValidator(_check_value)]
TaintText = Annotated[Text, AfterValidator(_check_taint)]
