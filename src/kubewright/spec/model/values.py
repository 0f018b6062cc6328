"""The types of single values, and the spellings that each accepts without losing anything."""

import difflib
import ipaddress
import math
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from kubewright.errors import Invalid
from kubewright.redaction import without_logins
from kubewright.spec.document import spell
from kubewright.spec.durations import DURATION
from kubewright.spec.model.section import CONVERT
from kubewright.spec.names import is_dns_name

# A leading zero is left out: YAML 1.1 reads it as octal, and YAML 1.2 does not.
INTEGER = r"[-+]?(0|[1-9][0-9]{0,17})"
NUMBER = rf"({INTEGER}(\.[0-9]*)?|[-+]?\.[0-9]+)([eE][-+]?[0-9]{{1,2}})?"
# kOps reads YAML 1.1, so its manifests may hold any of these.
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def describe(value: object) -> str:
    """Return a value for a message. Long or many-lined text may be a secret, so it is not shown."""
    if value is None:
        return "null"
    if isinstance(value, Mapping):
        return "a map"
    if isinstance(value, list):
        return "a list"
    if isinstance(value, str):
        is_short = len(value) <= 100 and "\n" not in value
        return repr(without_logins(value)) if is_short else "a long text"
    return spell(value) if isinstance(value, int | float) else f"a {type(value).__name__}"


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `word` is most likely a slip for."""
    folded = {choice.lower(): choice for choice in choices}
    # NFKC turns the full-width letters of an East Asian keyboard into plain ones.
    typed = unicodedata.normalize("NFKC", word[:100]).lower()
    matches = difflib.get_close_matches(typed, folded, n=1, cutoff=0.7)
    return folded[matches[0]] if matches else None


def choose(word: object, choices: Iterable[str]) -> str:
    """Return the fix for a value that is none of `choices`."""
    options = list(choices)
    guess = nearest(word, options) if isinstance(word, str) and len(options) > 1 else None
    listing = f"Use {'one of: ' if len(options) > 1 else ''}{', '.join(options)}."
    return f"Did you mean {guess}? {listing}" if guess else listing


def to_text(value: object) -> str:
    if value is None:
        raise Invalid("has no value", 'Give it one, write "" for an empty one, or remove it.')
    if not isinstance(value, str | int | float):
        raise Invalid(f"must be text, not {describe(value)}", "Write one value, in quotes.")
    text = spell(value)
    if re.search("[\0\ud800-\udfff]", text):
        raise Invalid("holds a character that is not text", "Remove it.")
    return text


def to_integer(value: object) -> int:
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and re.fullmatch(INTEGER, value):
        return int(value)
    fix = "Write digits only, with no leading zero."
    raise Invalid(f"must be a whole number, not {describe(value)}", fix)


def to_number(value: object) -> float:
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, str | int) and re.fullmatch(NUMBER, spell(value)):
        return float(value)
    raise Invalid(f"must be a number, not {describe(value)}", "Write it like 20 or 0.5.")


def to_boolean(value: object) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.lower() in BOOLEANS:
        return BOOLEANS[value.lower()]
    raise Invalid(f"must be true or false, not {describe(value)}", "Write true or false.")


def matching(pattern: str, what: str, fix: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise Invalid(f"{describe(text)} is not {what}", fix)
        return text

    return AfterValidator(check)


def only(allowed: str | int | bool, reason: str) -> AfterValidator:
    """Return a validator for a field that manifests often set, but whose other values would do
    harm.
    """

    def check(value: object) -> object:
        if value != allowed:
            fix = f"Set it to {spell(allowed)}, or remove it. {CONVERT}"
            raise Invalid(f"cannot be {describe(value)}: {reason}", fix)
        return value

    return AfterValidator(check)


def refusing(values: str, reason: str, instead: str) -> BeforeValidator:
    """Return a validator that explains the values which kOps takes for a field, and we do not."""

    def check(value: object) -> object:
        if value in values.split():
            raise Invalid(f"cannot be {describe(value)}: {reason}", f"{instead} {CONVERT}")
        return value

    return BeforeValidator(check)


def any_case(*spellings: str) -> BeforeValidator:
    """Return a validator that takes these values in any letter case."""
    usual = {each.lower(): each for each in spellings}
    return BeforeValidator(lambda v: usual.get(v.lower(), v) if isinstance(v, str) else v)


def _check_any_range(text: str) -> str:
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        fix = "Write an address and a prefix length, like 10.20.0.0/16."
        raise Invalid(f"{describe(text)} is not a CIDR", fix) from None
    if str(network) != text:
        is_respelled = ipaddress.ip_interface(text).ip == network.network_address and ":" in text
        fault = "is not in its shortest form" if is_respelled else "has host bits set"
        raise Invalid(f"{text} {fault}", f"Write {network}.")
    return text


def _check_ipv4(text: str) -> str:
    if ":" in text:
        raise Invalid("cannot be an IPv6 CIDR", f"Use an IPv4 one, like 10.20.0.0/16. {CONVERT}")
    return text


def _check_dns_name(text: str) -> str:
    if not is_dns_name(text):
        fix = "Use lower-case letters, digits and dashes, in parts joined by dots."
        raise Invalid(f"{describe(text)} is not a DNS name", fix)
    return text


def _check_path(text: str) -> str:
    if not text.startswith("/"):
        raise Invalid(f"{describe(text)} is not an absolute path", "Start it with /.")
    normal = posixpath.normpath("/" + text.lstrip("/"))
    if normal == "/" or not text.isprintable():
        raise Invalid(f"{describe(text)} is not a file's path", "Write it like /srv/audit.yaml.")
    if normal != text:
        raise Invalid(f"{describe(text)} is not in its simplest form", f"Write {normal}.")
    return text


Text = Annotated[str, BeforeValidator(to_text)]
Boolean = Annotated[bool, BeforeValidator(to_boolean)]
Integer = Annotated[int, BeforeValidator(to_integer)]
Number = Annotated[float, Field(ge=0), BeforeValidator(to_number)]
Count = Annotated[int, Field(ge=0, le=2**31 - 1), BeforeValidator(to_integer)]
Percent = Annotated[int, Field(ge=0, le=100), BeforeValidator(to_integer)]
Port = Annotated[int, Field(ge=1, le=65535), BeforeValidator(to_integer)]

Word = Annotated[Text, matching(r"\S+", "a single word", "Write a value with no spaces.")]
AnyAddressRange = Annotated[Text, AfterValidator(_check_any_range)]
AddressRange = Annotated[AnyAddressRange, AfterValidator(_check_ipv4)]
DnsName = Annotated[Text, AfterValidator(_check_dns_name)]
NodePath = Annotated[Text, AfterValidator(_check_path)]
Duration = Annotated[
    Text,
    matching(
        DURATION,
        "a duration",
        "Write numbers with the units ms, s, m or h, like 30s or 1h30m.",
    ),
]
HttpsUrl = Annotated[
    Text, matching(r"https://[^\s/?#]+[^\s?#]*", "an https URL", "Write it like https://host/path.")
]
