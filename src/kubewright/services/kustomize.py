"""Build a base with kustomize, under a service's own patches, images and namespace."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kubewright.applier.documents import read_file
from kubewright.applier.secrets import hide_matches
from kubewright.errors import Invalid
from kubewright.events import Listener
from kubewright.kube.client import Object
from kubewright.services.kustomize_batches import batches
from kubewright.services.scratch import scratch
from kubewright.services.tools import binary, complaint
from kubewright.spec.model.services import Service

_LONGEST = 600
# Where kustomize quotes its input. The group stays, and the rest of the match is hidden.
_QUOTED = re.compile(
    r"(literal sources ).*(?=: invalid literal source )"
    r"|(invalid literal source ).*(?=, expected key=value)"
    r"|(with config: )`.*\n\s*`(?=: )"
    r"|(literal sources |invalid utf8 bytes ?: |from \[patch: |in object ).*"
    r"|(env source files: \[[^]]*\]: )\".*\"(?= is not a valid)"
    r"|(unknown field \"[^\"=: ]*[=: ]).*(?=\")",
    re.DOTALL,
)


def has_overlay(service: Service) -> bool:
    return bool(service.namespace or service.images or service.patches)


def build(
    base: Path | str | Sequence[Object],
    service: Service,
    patches: Sequence[bytes],
    listener: Listener,
) -> bytes:
    """Run kustomize.

    `base` is a directory, a URL or objects, and `patches` has each patch's text.
    """
    if isinstance(base, Path) and not has_overlay(service):
        return _run(base, listener)
    if isinstance(base, Path | str):
        return _overlaid(base, service, patches, listener)
    first, *others = batches(base, [each for text in patches for each in read_file(text)])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        built = [pool.submit(_overlaid, first, service, patches, listener)]
        built += [
            pool.submit(_overlaid, each, service, patches, listener, only_targeted=True)
            for each in others
        ]
        return b"---\n".join(each.result() for each in built)


def _overlaid(
    base: Path | str | Sequence[Object],
    service: Service,
    patches: Sequence[bytes],
    listener: Listener,
    *,
    only_targeted: bool = False,
) -> bytes:
    with scratch() as work:
        directory = work.directory
        if isinstance(base, Path):
            # kustomize takes no absolute path for a base.
            base = os.path.relpath(base.resolve(), directory)
        elif not isinstance(base, str):
            documents = (json.dumps(each, ensure_ascii=False) for each in base)
            (directory / "objects.yaml").write_bytes("\n---\n".join(documents).encode())
            base = "objects.yaml"
        overlay: Object = {"resources": [base], "patches": [], "namespace": service.namespace}
        overlay["images"] = [image.dump() for image in service.images]
        # In files, because kustomize quotes an inline patch in its errors, secrets and all.
        for index, (patch, text) in enumerate(zip(service.patches, patches, strict=True)):
            if only_targeted and not patch.target:
                continue
            (directory / f"patch-{index}").write_bytes(text)
            target = {"target": patch.target.dump()} if patch.target else {}
            overlay["patches"].append({"path": f"patch-{index}", **target})
        (directory / "kustomization.yaml").write_text(json.dumps(overlay))
        return _run(directory, listener)


def _run(directory: Path, listener: Listener) -> bytes:
    command = [str(binary("kustomize", listener)), "build", str(directory.absolute())]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LONGEST
        )
    except subprocess.TimeoutExpired:
        raise Invalid(f"kustomize took over {_LONGEST}s", "Check its remote bases.") from None
    if done.returncode:
        said = hide_matches(_QUOTED, complaint(done.stderr.decode(errors="replace")))
        raise Invalid(f"kustomize says: {said}", "Correct the kustomization.")
    return done.stdout
