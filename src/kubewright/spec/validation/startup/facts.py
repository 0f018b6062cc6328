"""The feature gates, admission plugins, controllers, APIs and flags of each Kubernetes version.

`scripts/kubernetes_facts.py` writes the table from Kubernetes' source.
"""

from functools import cache
from pathlib import Path

TABLE = Path(__file__).with_name("kubernetes.tsv")
ABSENT = "-"


@cache
def _table() -> dict[int, dict[str, dict[str, str]]]:
    header, *rows = (line.split("\t") for line in TABLE.read_text().splitlines())
    table: dict[int, dict[str, dict[str, str]]] = {}
    for column, version in enumerate(header[2:], 2):
        kinds = table[int(version.removeprefix("1."))] = {}
        for row in rows:
            if row[column] != ABSENT:
                kinds.setdefault(row[0], {})[row[1]] = row[column]
    return table


def minors() -> list[int]:
    """Return the minor versions that the table covers."""
    return list(_table())


def known(kind: str, minor: int) -> dict[str, str]:
    """Return each name of this kind that the minor version has, with its cell in the table."""
    return _table()[minor].get(kind, {})
