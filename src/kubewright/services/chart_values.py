"""Check a chart's values.yaml, and hide its values in Helm's messages about the chart."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kubewright.applier.hidden_fields import leaves
from kubewright.applier.secrets import Redactor
from kubewright.errors import Invalid, KubewrightError
from kubewright.services.chart_archive import files_of
from kubewright.services.rendering import RenderedService
from kubewright.spec.yaml.origin import Origin

# The template and the value that a message points to.
_PLACES = re.compile(r"[\w./-]+/templates/[\w./-]+|\.Values(?:\.\w+)+")


def check_aliases(directory: Path) -> None:
    """Refuse an alias bomb in a chart's values. Any other fault is left for Helm to judge."""
    from kubewright.spec.yaml.kubernetes import TooLarge, read_all

    for file in (*directory.glob("values.yaml"), *directory.glob("charts/*/values.yaml")):
        try:
            read_all(file.read_bytes(), Origin.CHART)
        except TooLarge as error:
            raise Invalid(f"{file}: {error.message}", error.fix) from None
        except Invalid:
            continue


@contextmanager
def hiding_values(service: RenderedService) -> Iterator[None]:
    """Hide the chart's values in any error that leaves the block."""
    try:
        yield
    except KubewrightError as error:
        names = (service.name, service.namespace, *_PLACES.findall(error.message))
        error.message = Redactor(_values(service), names).hide(error.message)
        error.args = (f"{error.message}\n{error.fix}".strip(),)
        raise


def _values(service: RenderedService) -> Iterator[Any]:
    """Yield the spec's values and, for a chart of the user's own, those in its values.yaml."""
    if chart := service.spec.helm:
        defaults = [] if chart.is_remote else _defaults(service.rendering.chart)
        yield from (
            value for _, value in leaves([chart.values, service.rendering.values, defaults])
        )


def _defaults(chart: bytes) -> list[Any]:
    from kubewright.spec.yaml.kubernetes import read_all

    with suppress(Invalid):
        return read_all(files_of(chart).get("values.yaml", b""))
    return []
