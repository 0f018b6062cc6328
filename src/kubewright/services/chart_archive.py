"""Look into a chart's tar file, and into the archives of its subcharts."""

from __future__ import annotations

import gzip
import io
import re
import tarfile
from collections.abc import Iterator, Mapping

Files = Mapping[str, bytes]
"""A chart's files, by their paths below its directory."""

_IN_ANY_CHART = r"[^/]+/(charts/[^/]+/)*"
_CRD = re.compile(_IN_ANY_CHART + "crds/")
_TEMPLATE = re.compile(_IN_ANY_CHART + "templates/")
_SUBCHART = re.compile(_IN_ANY_CHART + r"charts/[^/]+\.tgz$")


def files_of(chart: bytes) -> Files:
    """Read a chart in the form that a `Rendering` holds."""
    return {name.partition("/")[2]: content for name, content in _files(chart)}


def has_crds(chart: bytes) -> bool:
    return any(
        _CRD.match(name) or (_SUBCHART.match(name) and has_crds(content))
        for name, content in _files(chart)
    )


def without_templates(chart: bytes) -> bytes:
    result = io.BytesIO()
    with tarfile.open(fileobj=result, mode="w") as target:
        for name, content in _files(chart):
            if _TEMPLATE.match(name):
                continue
            is_subchart = _SUBCHART.match(name)
            kept = gzip.compress(without_templates(content), 1) if is_subchart else content
            member = tarfile.TarInfo(name)
            member.size = len(kept)
            target.addfile(member, io.BytesIO(kept))
    return result.getvalue()


def _files(chart: bytes) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=io.BytesIO(chart)) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name, file.read()
