"""Read one of kOps' `addons`: a channel that lists manifests, or a manifest by itself."""

from __future__ import annotations

import io
import operator
import re
from collections.abc import Iterator
from pathlib import Path
from posixpath import dirname, normpath
from typing import Any
from urllib.parse import urlsplit

from kubewright.applier.documents import as_objects, read_file
from kubewright.errors import Invalid, KubewrightError
from kubewright.kube.client import Object
from kubewright.node.agent.downloads import download
from kubewright.spec.versions import release_numbers
from kubewright.store.opening import open_blobs

_BOUND = re.compile(r"(>=|<=|!=|==?|>|<|!|)(\d+\.\d+\.\d+)(-[-.\w]+)?")
_OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "!": operator.ne,
    "!=": operator.ne,
}
_FORMAT = "Compare the file with the format of kOps' channels."


def channel_objects(location: str, kubernetes: str) -> list[Object]:
    """Return the objects of the add-ons that suit this version of Kubernetes."""
    documents = _documents(location)
    if not documents or not _is_channel(documents[0]):
        return list(as_objects(documents))
    manifests = dict(_suitable(documents[0], kubernetes))
    places = [_resolved(location, each) for each in manifests.values()]
    return [body for place in places for body in as_objects(_documents(place))]


def _is_channel(document: object) -> bool:
    return isinstance(document, dict) and document.get("kind") == "Addons"


def _suitable(channel: dict[str, Any], kubernetes: str) -> Iterator[tuple[str, str]]:
    """Yield names and manifests. Of one name's entries the last one counts, as in kOps."""
    spec, metadata = channel.get("spec"), channel.get("metadata")
    entries = spec.get("addons") if isinstance(spec, dict) else None
    if not isinstance(entries, list):
        raise Invalid("is a channel with no list under spec.addons", _FORMAT)
    for entry in entries:
        if not isinstance(entry, dict) or not isinstance(entry.get("manifest"), str):
            raise Invalid("is a channel with an add-on that has no manifest", _FORMAT)
        if _in_range(kubernetes, str(entry.get("kubernetesVersion") or "")):
            shared = metadata.get("name") if isinstance(metadata, dict) else None
            yield str(entry.get("name") or shared), entry["manifest"]


def _in_range(version: str, versions: str) -> bool:
    def holds(bound: str) -> bool:
        if not (parts := _BOUND.fullmatch(bound)):
            fix = 'Write it like ">=1.32.0 <1.35.0".'
            raise Invalid(f"has the kubernetesVersion {versions!r}, which is not a range", fix)
        compare = _OPERATORS.get(parts[1], operator.eq)
        return bool(compare(release_numbers(version.partition("-")[0]), release_numbers(parts[2])))

    alternatives = re.sub(r"([<>=!]) +", r"\1", versions).split("||")
    return any(all(map(holds, each.split())) for each in alternatives)


def _resolved(channel: str, manifest: str) -> str:
    if "://" in manifest:
        return manifest
    parts = urlsplit(channel)
    path = normpath(Path(dirname(parts.path), manifest))
    return f"{parts.scheme}://{parts.netloc}{path}" if parts.scheme else path


def _documents(location: str) -> list[Any]:
    if "://" not in location:
        return read_file(Path(location).read_bytes())
    try:
        return read_file(_fetched(location))
    except KubewrightError as error:
        fix = error.fix or "Check the URL, and that this machine can reach it."
        raise Invalid(f"cannot be read: {error.message}", fix) from None


def _fetched(url: str) -> bytes:
    if url.startswith(("https://", "http://")):
        download(url, content := io.BytesIO())
        return content.read()
    if not url.startswith(("s3://", "gs://", "az://", "file://")):
        raise KubewrightError(f"{url} has an unknown scheme", fix="Use https, s3, gs or a path.")
    directory, _, name = url.rpartition("/")
    if blob := open_blobs(directory).read(name):
        return blob.content
    raise KubewrightError(f"{url} does not exist")
