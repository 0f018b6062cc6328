"""A Terraform module as data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Body = Mapping[str, Any]
"""A plain dict in it is a nested block, and a list of them is repeated blocks."""


@dataclass(frozen=True)
class Code:
    """An expression of our own, written as it is. Never a user's text."""

    text: str


@dataclass(frozen=True)
class Address:
    type: str
    name: str
    """The resource's own, from which its label comes."""
    attribute: str = ""


@dataclass(frozen=True)
class Block:
    type: str
    name: str
    body: Body
    digit_prefix: str = "prefix_"
    """What its label starts with if its name starts with a digit, which a label may not."""
    labelled_as: str = ""
    """The name that its label is made from, if that is not its own."""


@dataclass(frozen=True)
class Module:
    providers: Mapping[str, tuple[str, str]]
    """By name: the source and the version constraint."""
    blocks: Sequence[Block]
    outputs: Mapping[str, Any] = field(default_factory=dict)
    provider_settings: Mapping[str, Body] = field(default_factory=dict)
    """By NAME, or by NAME.ALIAS."""
    data_sources: Sequence[Block] = ()
    """Nothing refers to these, so each one's name is its label."""


@dataclass(frozen=True)
class Call:
    """A call of one of Terraform's functions."""

    function: str
    arguments: Sequence[Any]
