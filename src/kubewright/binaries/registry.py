"""Pull a public image from a registry, as an OCI archive."""

from __future__ import annotations

import hashlib
import json
import re
import tarfile
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from kubewright.binaries.image_archives import NAME_ANNOTATION, add_file, full_name
from kubewright.errors import KubewrightError

_MANIFESTS = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


class _Repository:
    def __init__(self, url: str) -> None:
        self._url, self._token = url, ""

    def get(self, kind: str, reference: str) -> bytes:
        """Return a manifest or a blob, checked against its digest if `reference` is one."""
        request = Request(
            f"{self._url}/{kind}/{reference}", headers={"Accept": ", ".join(_MANIFESTS)}
        )
        if self._token:
            # Blobs are redirected to other hosts, which refuse the registry's token.
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with urlopen(request, timeout=60) as response:
                content = bytes(response.read())
        except HTTPError as error:
            challenge = error.headers.get("WWW-Authenticate", "")
            if error.code != 401 or self._token or not challenge.startswith("Bearer "):
                raise
            self._log_in(dict(re.findall(r'(\w+)="([^"]*)"', challenge)))
            return self.get(kind, reference)
        if ":" in reference and _digest(content) != reference:
            raise ValueError(f"what it gave for {reference} has another digest")
        return content

    def _log_in(self, challenge: dict[str, str]) -> None:
        if not (realm := challenge.pop("realm")).startswith("https://"):
            raise ValueError("it asks for a login without TLS")
        with urlopen(f"{realm}?{urlencode(challenge)}", timeout=60) as response:
            answer = json.load(response)
        self._token = answer.get("token") or answer["access_token"]


def pull(image: str, architecture: str, archive: Path) -> None:
    """Write the image for this architecture, such as amd64, under its own name."""
    name = full_name(image)
    registry, _, rest = name.partition("/")
    path, _, tag = rest.rpartition(":")
    host = "registry-1.docker.io" if registry == "docker.io" else registry
    repository = _Repository(f"https://{host}/v2/{path}")
    try:
        content = repository.get("manifests", tag)
        if "manifests" in (manifest := json.loads(content)):
            content = repository.get("manifests", _for_platform(manifest, architecture))
            manifest = json.loads(content)
        digests = [each["digest"] for each in (manifest["config"], *manifest["layers"])]
        blobs = {each: repository.get("blobs", each) for each in digests}
    except (OSError, ValueError, KeyError) as error:
        raise KubewrightError(f"The image {name} cannot be pulled: {error}") from None
    entry = {
        "mediaType": manifest.get("mediaType", _MANIFESTS[1]),
        "digest": _digest(content),
        "size": len(content),
        "annotations": {NAME_ANNOTATION: name},
    }
    with tarfile.open(archive, "w") as tar:
        add_file(tar, "oci-layout", b'{"imageLayoutVersion": "1.0.0"}')
        for digest, blob in (blobs | {entry["digest"]: content}).items():
            add_file(tar, f"blobs/{digest.replace(':', '/')}", blob)
        add_file(tar, "index.json", json.dumps({"schemaVersion": 2, "manifests": [entry]}).encode())


def _for_platform(index: dict[str, Any], architecture: str) -> str:
    for each in index["manifests"]:
        if {"os": "linux", "architecture": architecture}.items() <= each.get(
            "platform", {}
        ).items():
            return str(each["digest"])
    raise ValueError(f"it has no build for linux/{architecture}")


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
