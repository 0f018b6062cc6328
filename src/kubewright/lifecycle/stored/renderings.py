"""Render services from the user's files, or read their renderings back from the store."""

from __future__ import annotations

import gzip
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from secrets import token_hex

from kubewright.applier.hidden_fields import identity
from kubewright.applier.objects import ObjectKey, key_of, title_of
from kubewright.errors import InvalidInput, KubewrightError, Problem
from kubewright.kube.client import Object
from kubewright.services.chart_archive import Files, files_of
from kubewright.services.helm import Helm
from kubewright.services.rendering import Rendering
from kubewright.services.sources import ServiceSource, SourceMissing
from kubewright.spec.manifest import Manifest
from kubewright.spec.model.services import Service
from kubewright.store.cluster import ClusterStore
from kubewright.store.record import Record, Result

Renderings = Mapping[str, Rendering]
DIRECTORY = "services"
REDACTED_SUFFIX = ".redacted.json.gz"
_PLAIN = re.compile(rf"{DIRECTORY}/([0-9a-f]+)\.json\.gz")
KEPT_GENERATIONS = 20
"""How many earlier generations keep their renderings, and so can be rolled back to."""


def digests(record: Record | None) -> dict[str, str]:
    return dict(record.status.service_digests) if record else {}


def stored(store: ClusterStore, record: Record | None, name: str) -> Rendering:
    if rendering := find(store, record, name):
        return rendering
    raise KubewrightError(
        f"What the service {name} rendered is missing from {store.url}, or is damaged.",
        fix="Render it again with `kubewright apply -f`, from the checkout.",
    )


def find(store: ClusterStore, record: Record | None, name: str) -> Rendering | None:
    return _read(store, digests(record)[name]) if name in digests(record) else None


def _read(store: ClusterStore, digest: str) -> Rendering | None:
    content = store.read_file(_path(digest)) or store.read_file(_plain_path(digest)) or b""
    with suppress(OSError, EOFError, zlib.error, ValueError):
        rendering = Rendering.decode(gzip.decompress(store.key.open_file(content)))
        if rendering.digest == digest:
            return rendering
    return None


def write(store: ClusterStore, record: Record, renderings: Iterable[Rendering]) -> None:
    for rendering in renderings:
        content, path = gzip.compress(rendering.encoded, 1, mtime=0), _path(rendering.digest)
        if record.format == 1 and not rendering.has_outside_values:
            store.write_file(_plain_path(rendering.digest), content)
        elif not _holds(store, path, content):
            store.write_file(path, store.key.seal_file(content))


def _holds(store: ClusterStore, path: str, content: bytes) -> bool:
    with suppress(ValueError):
        return store.key.open_file(store.read_file(path) or b"") == content
    return False


def migrate(store: ClusterStore, record: Record) -> None:
    """Encrypt the renderings of format 1. `record` is in the current format already."""
    plain = [path for path in store.files(DIRECTORY) if _PLAIN.fullmatch(path)]
    found = (_read(store, _PLAIN.sub(r"\1", path)) for path in plain)
    write(store, record, filter(None, found))
    store.remove_files(DIRECTORY, keep=set(store.files(DIRECTORY)) - set(plain))


def remove_unused(store: ClusterStore, record: Record) -> None:
    records = [*store.history(last=KEPT_GENERATIONS), record]
    keep = {_path(digest) for each in records for digest in digests(each).values()}
    # Format 1 keeps no secret for longer than it is in the spec.
    keep |= set(map(_plain_path, digests(record).values()))
    redacted = {path for path in store.files(DIRECTORY) if path.endswith(REDACTED_SUFFIX)}
    store.remove_files(DIRECTORY, keep=keep | redacted)


def render(
    store: ClusterStore,
    record: Record | None,
    manifest: Manifest,
    helm: Helm,
    kubernetes: str,
    *,
    lenient: bool,
) -> dict[str, Rendering]:
    """Render each service.

    If `lenient`, a service whose files are elsewhere stays as stored, unless it was edited.
    """
    before = record.documents[0]["spec"].get("services", {}) if record else {}
    found, problems = {}, list[Problem]()
    for name, service in manifest.cluster.services.items():
        source, old, new = ServiceSource(manifest, name, helm), before.get(name, {}), service.dump()
        try:
            earlier = find(store, record, name)
            chart = earlier.chart if earlier else b""
            # A chart is fetched once, so that its repository cannot change a cluster.
            if not (chart and has_same_remote_chart(service, old)):
                chart = source.chart(partial(_files, chart))
            found[name] = _following(source.render(chart, kubernetes), earlier, record)
            if (old, digests(record).get(name)) != (new, found[name].digest):
                source.check_chart(found[name], kubernetes)
        except SourceMissing as error:
            if lenient and (old == new or (service.helm and _sources(old) == _sources(new))):
                found[name] = stored(store, record, name)
            else:
                problems += error.problems
        except InvalidInput as error:
            problems += error.problems
    if problems:
        raise InvalidInput(problems)
    _check_dropped(store, record, manifest, helm, found)
    return found


def has_same_remote_chart(service: Service, stored_spec: Object) -> bool:
    is_remote = bool(service.helm and service.helm.is_remote)
    return is_remote and _chart(stored_spec) == _chart(service.dump())


def _following(new: Rendering, earlier: Rendering | None, record: Record | None) -> Rendering:
    """Return the rendering with its version, and the secrets that the cluster may still have."""
    if earlier:
        is_delivered = record is not None and record.result == Result.APPLIED
        left = {*earlier.secrets, *(() if is_delivered else earlier.earlier_secrets)}
        new = replace(new, earlier_secrets=sorted(left - set(new.secrets)))
    if not new.without_secrets:
        return new
    is_same = earlier and earlier.content_hash == new.content_hash and earlier.version
    return replace(new, version=is_same or token_hex(32))


def following_current(store: ClusterStore, record: Record, found: Renderings) -> Renderings:
    """Return an earlier generation's renderings, made to mask the current secrets too."""
    current = {name: _read(store, digest) for name, digest in digests(record).items()}
    return {
        name: replace(_following(each, current.get(name), record), version=each.version)
        for name, each in found.items()
    }


def check_apart(manifest: Manifest, renderings: Renderings, add_ons: Sequence[Object]) -> None:
    """Raise if two services have the same object, which they would fight over on every apply."""
    owners: dict[ObjectKey, tuple[str, Object]] = {
        _key(b): ("the cluster's add-ons", b) for b in add_ons
    }
    problems = []
    for name, rendering in renderings.items():
        for body in rendering.objects:
            owner, first = owners.setdefault(_key(body), (f"the service {name}", body))
            if first is not body and not (body["kind"] == "Namespace" and first == body):
                message = f"has {title_of(body)}, which is in {owner} already"
                fix = "Keep it in one place. dependsOn makes one service wait for another."
                problems.append(manifest.problem(message, fix, path=("spec", "services", name)))
    if problems:
        raise InvalidInput(problems)


def _check_dropped(
    store: ClusterStore, record: Record | None, manifest: Manifest, helm: Helm, found: Renderings
) -> None:
    """Refuse to delete an object only because its file was moved into a subdirectory."""
    kept = {identity(body) for rendering in found.values() for body in rendering.objects}
    for name, digest in digests(record).items():
        if name not in found or found[name].digest == digest:
            continue
        before: Sequence[Object] = ()
        with suppress(KubewrightError):
            before = stored(store, record, name).objects
        if dropped := set(map(identity, before)) - kept:
            ServiceSource(manifest, name, helm).check_subdirectories(dropped)


def _files(chart: bytes) -> Files:
    return files_of(chart) if chart else {}


def _key(body: Object) -> ObjectKey:
    key = key_of(body)
    return key._replace(namespace=key.namespace or "default")


def _chart(service: Object) -> list[object]:
    return [service.get("helm", {}).get(key) for key in ("repository", "chart", "version")]


def _sources(service: Object) -> list[object]:
    return [*_chart(service), service.get("helm", {}).get("valuesFrom")]


def _path(digest: str) -> str:
    return f"{DIRECTORY}/{digest}.json"


def _plain_path(digest: str) -> str:
    return f"{DIRECTORY}/{digest}.json.gz"
