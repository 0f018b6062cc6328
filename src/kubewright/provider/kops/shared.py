"""What that provider's three resources have in common."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from kubewright.lifecycle.context import Context
from kubewright.provider.kops.documents import Translation
from kubewright.provider.protocol.handlers import Call, Resource
from kubewright.provider.protocol.schema import Attribute, Primitive
from kubewright.provider.protocol.unknown import Unknown, is_known
from kubewright.provider.protocol.values import Values
from kubewright.provider.settings import Settings
from kubewright.spec.document import Document
from kubewright.store.record import Record

COUNTED = {
    "id": Attribute(Primitive.STRING, "The name, known once it exists.", "computed"),
    "revision": Attribute(Primitive.NUMBER, "Goes up by one with each change.", "computed"),
}
PLACE = {
    "uid": Attribute(Primitive.STRING, "Tells the cluster from others of its name.", "computed"),
    "state_store": Attribute(Primitive.STRING, "The store that records it.", "computed"),
}
LAST_FOREIGN_VERSION = 6
"""The highest schema version in a state that the other providers wrote. Ours are above it."""


@dataclass
class Run:
    """One provider block's part in a plan or an apply."""

    translation: Translation
    settings: Settings = field(default_factory=Settings)
    planned: dict[str | None, dict[tuple[str, str], Document]] = field(default_factory=dict)
    """By cluster, what has been planned so far: Terraform plans a resource after those it needs.

    Groups whose cluster is not known yet are under None.
    """
    before_writes: dict[str, Record | None] = field(default_factory=dict)
    """By cluster, its record as it was before this apply first wrote to it."""
    _writing: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def writing_to(self, context: Context, cluster: str) -> Iterator[None]:
        """Serialize writes: Terraform creates groups in parallel, and a store refuses a second
        writer.
        """
        with self._writing:
            if cluster not in self.before_writes:
                self.before_writes[cluster] = context.state.cluster(cluster).find()
            yield

    @property
    def schema_version(self) -> int:
        return int(self.translation.release.split(".")[1])

    def note(self, cluster: object, documents: list[Document]) -> None:
        found = self.planned.setdefault(cluster if isinstance(cluster, str) else None, {})
        found |= {(each.kind, each.name): each for each in documents}


class KopsResource(Resource):
    def __init__(self, run: Run) -> None:
        self._run, self._translation, self._settings = run, run.translation, run.settings

    def upgrade(self, version: int, state: Values) -> Values:
        if version > LAST_FOREIGN_VERSION:
            return state
        # Enough to look the cluster up, and so to refuse one that kOps built.
        return {name: state.get(name) for name in (*COUNTED, "name", "cluster_name", "keepers")}

    def check_delete(self, call: Call, prior: Values) -> None:
        """Allow the deletion, since only a cluster can be protected."""

    def _counted(self, prior: Values | None, planned: Values) -> Values:
        if prior is None:
            return planned | dict.fromkeys(COUNTED, Unknown())
        kept = {name: prior[name] for name in COUNTED if name in prior}
        if planned | kept == prior:
            return prior
        # What is unknown may yet turn out to be as it was.
        revision = prior.get("revision", 0) + 1 if is_known(planned) else Unknown()
        return planned | kept | {"revision": revision}


def next_revision(prior: Values | None) -> int:
    return 1 + int((prior or {}).get("revision", 0))
