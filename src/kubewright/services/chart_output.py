"""Parse what a chart renders, and say which of its templates a mistake is in."""

from __future__ import annotations

import re
from typing import Any

from kubewright.errors import Invalid
from kubewright.spec.yaml.origin import Origin

_DOCUMENT = re.compile(rb"^---\n# Source: (.*)\n", re.MULTILINE)


def read_output(output: bytes) -> list[Any]:
    """Return the documents of a release's manifest, or of what `helm template` prints."""
    from kubewright.spec.yaml.kubernetes import read_all

    try:
        return read_all(output, Origin.CHART)
    except Invalid as error:
        # A line of the whole output means nothing to the user, so find the template.
        _, *parts = _DOCUMENT.split(output)
        for template, text in zip(parts[::2], parts[1::2], strict=True):
            try:
                read_all(text, Origin.CHART)
            except Invalid as own:
                subject = f"the output of {template.decode(errors='replace')}"
                raise Invalid(f"{subject}: {own.message}", own.fix) from None
        raise Invalid(f"the chart's output: {error.message}", error.fix) from None
