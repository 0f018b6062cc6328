"""Assign Terraform labels to resources.

Changing one would destroy its resource, so each is kept.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Mapping

from kubewright.codegen.module import Block

Labels = dict[str, dict[str, str]]
"""By type, and then by the resource's name."""


def plain_label(name: str, digit_prefix: str = "prefix_") -> str:
    """Return kOps' label, wherever that is legal."""
    text = name.replace(".", "-").replace("/", "--")
    text = re.sub(r"[^-A-Za-z0-9_]", "_", text)
    return text if re.match(r"[A-Za-z_]", text) else digit_prefix + text


def assign(blocks: Iterable[Block], given: Mapping[str, Mapping[str, str]]) -> Labels:
    """Return `given` and the new labels. That of a resource which has gone is never used again."""
    labels = {kind: dict(names) for kind, names in given.items()}
    for block in sorted(blocks, key=lambda each: (each.type, each.name)):
        known = labels.setdefault(block.type, {})
        if block.name in known:
            continue
        label = plain_label(block.labelled_as or block.name, block.digit_prefix)
        taken = set(known.values())
        while label in taken:
            label += "-" + hashlib.sha256(block.name.encode()).hexdigest()[:6]
        known[block.name] = label
    return labels
