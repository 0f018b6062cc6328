"""Read a user's image archive, and write it again as containerd and the kubelet expect it."""

from __future__ import annotations

import io
import json
import lzma
import posixpath
import tarfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from kubewright.errors import KubewrightError

NAME_ANNOTATION = "io.containerd.image.name"
_REFERENCE_ANNOTATION = "org.opencontainers.image.ref.name"
_INDEX, _DOCKER_MANIFEST = "index.json", "manifest.json"
_HOW_TO_SAVE = "Save the image by its name, like:\n  docker save app:1.0 -o app.tar"
_DAMAGE = (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def full_name(name: str) -> str:
    """Return the name under which the kubelet asks for an image that a pod calls `name`."""
    first, slash, rest = name.partition("/")
    has_registry = slash and ("." in first or ":" in first or first == "localhost")
    registry, path = (first, rest) if has_registry else ("docker.io", name)
    if registry in ("docker.io", "index.docker.io"):
        registry, path = "docker.io", path if "/" in path else f"library/{path}"
    return f"{registry}/{path}" if ":" in path else f"{registry}/{path}:latest"


def normalize(archive: BinaryIO, source: str, target: Path) -> list[str]:
    """Copy an OCI or `docker save` archive, uncompressed and with full names. Returns those."""
    try:
        with (
            tarfile.open(fileobj=archive, mode="r|*") as reader,
            tarfile.open(target, "w") as writer,
        ):
            listings = _copy_all_but_listings(reader, writer)
            if not listings:
                raise KubewrightError(
                    f"{source} is not an image archive: it has no {_INDEX} or {_DOCKER_MANIFEST}.",
                    fix=_HOW_TO_SAVE,
                )
            names = _name_images(listings)
            for name, listing in listings.items():
                add_file(writer, name, json.dumps(listing).encode())
    except _DAMAGE as error:
        raise KubewrightError(
            f"{source} is not a whole image archive: {error}.", fix=_HOW_TO_SAVE
        ) from error
    except _MALFORMED as error:
        raise KubewrightError(
            f"{source} is not an image archive: its list of images is malformed.", fix=_HOW_TO_SAVE
        ) from error
    if not names:
        raise KubewrightError(f"No image in {source} has a name for pods to use.", fix=_HOW_TO_SAVE)
    return sorted(set(names))


def add_file(tar: tarfile.TarFile, path: str, content: bytes, mode: int = 0o644) -> None:
    member = tarfile.TarInfo(path)
    member.size, member.mode = len(content), mode
    tar.addfile(member, io.BytesIO(content))


def _copy_all_but_listings(reader: tarfile.TarFile, writer: tarfile.TarFile) -> dict[str, Any]:
    listings = {}
    for member in reader:
        member.name = posixpath.normpath(member.name)
        content = reader.extractfile(member) if member.isfile() else None
        if content and member.name in (_INDEX, _DOCKER_MANIFEST):
            listings[member.name] = json.load(content)
        else:
            writer.addfile(member, content)
    # tarfile takes a cut between two files for the end, and a missing layer shows only in a pod.
    if reader.fileobj.tell() < reader.offset + tarfile.BLOCKSIZE:
        raise EOFError("unexpected end of data")
    return listings


def _name_images(listings: dict[str, Any]) -> list[str]:
    """Return the images' full names, and write them to the OCI index, which containerd prefers."""
    if _INDEX not in listings:
        images = listings[_DOCKER_MANIFEST]
        return [full_name(tag) for image in images for tag in image.get("RepoTags") or ()]
    names = []
    for entry in listings[_INDEX]["manifests"] or ():
        annotations = entry.get("annotations", {})
        reference = annotations.pop(_REFERENCE_ANNOTATION, "")
        # Some tools put a whole name there, and others a bare tag.
        if name := annotations.get(NAME_ANNOTATION, reference if {*reference} & {*"/:"} else ""):
            annotations[NAME_ANNOTATION] = full_name(name)
            names.append(full_name(name))
    return names
