"""Render services from the user's files, or read their renderings back from the store."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from kubewright.applier.hidden_fields import identity
from kubewright.applier.objects import ObjectKey, key_of, title_of
from kubewright.errors import InvalidInput, KubewrightError, Problem
from kubewright.kube.client import Object
from kubewright.services.chart_archive import Files, files_of
from kubewright.services.helm import Helm
from kubewright.services.rendering import Rendering
from kubewright.services.sources import ServiceSource, SourceMissing
from kubewright.spec.manifest import Manifest
from kubewright.store.cluster import ClusterStore
from kubewright.store.record import Record

Renderings = Mapping[str, Rendering]
_DIRECTORY = "services"


def digests(record: Record | None) -> dict[str, str]:
    return dict(record.status.service_digests) if record else {}


def stored(store: ClusterStore, record: Record | None, name: str) -> Rendering:
    digest = digests(record).get(name, "none")
    with suppress(OSError, EOFError, zlib.error, ValueError):
        rendering = Rendering.decode(gzip.decompress(store.read_file(_path(digest)) or b""))
        if rendering.digest == digest:
            return rendering
    raise KubewrightError(
        f"What the service {name} rendered is missing from {store.url}, or is damaged.",
        fix="Render it again with `kubewright apply -f`, from the checkout.",
    )


def write(store: ClusterStore, renderings: Renderings) -> None:
    for rendering in renderings.values():
        content = gzip.compress(rendering.encoded, 1, mtime=0)
        if store.read_file(_path(rendering.digest)) != content:
            store.write_file(_path(rendering.digest), content)


def remove_unused(store: ClusterStore, record: Record) -> None:
    store.remove_files(_DIRECTORY, keep=set(map(_path, digests(record).values())))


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
            if service.helm and service.helm.is_remote and _chart(old) == _chart(new):
                # A chart is fetched once, so that its repository cannot change a cluster.
                with suppress(KubewrightError):
                    found[name] = stored(store, record, name)
            if name not in found:
                found[name] = source.render(partial(_stored_chart, store, record, name), kubernetes)
            if (old, digests(record).get(name)) != (new, found[name].digest):
                source.check_chart(found[name], kubernetes)
        except SourceMissing as error:
            if lenient and (old == new or (service.helm and _chart(old) == _chart(new))):
                found[name] = stored(store, record, name)
            else:
                problems += error.problems
        except InvalidInput as error:
            problems += error.problems
    if problems:
        raise InvalidInput(problems)
    _check_dropped(store, record, manifest, helm, found)
    return found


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


def _stored_chart(store: ClusterStore, record: Record | None, name: str) -> Files:
    with suppress(KubewrightError):
        if chart := stored(store, record, name).chart:
            return files_of(chart)
    return {}


def _key(body: Object) -> ObjectKey:
    key = key_of(body)
    return key._replace(namespace=key.namespace or "default")


def _chart(service: Object) -> list[object]:
    return [service.get("helm", {}).get(key) for key in ("repository", "chart", "version")]


def _path(digest: str) -> str:
    return f"{_DIRECTORY}/{digest}.json.gz"
