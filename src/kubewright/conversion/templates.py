"""Render the Go templates of `kops toolbox template`, by wrapping them in a chart for Helm."""

from __future__ import annotations

import base64
import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from kubewright.errors import KubewrightError
from kubewright.services.helm import Helm, HelmFailed
from kubewright.spec.loader import as_text

_MISSING = "<no value>"
_ACTION = re.compile(r"\{\{(?!-? ?/\*).*?\}\}", re.DOTALL)
_PIPED_INDENT = re.compile(r"\|\s*indent\s+([0-9]+|[$.][\w.]*)")
_VARIABLE = re.compile(r'(?<![\w.$])env\s+"(\w+)"')
_FIX = "docs/migrating.md lists how Helm's functions differ from kOps'."


def render_templates(
    helm: Helm,
    templates: Sequence[Path],
    snippets: Sequence[Path],
    flags: Sequence[str],
    cluster: str,
    *,
    fail_on_missing: bool,
) -> list[str]:
    """Return each template's text. `flags` are Helm's, which set the values."""
    sources = list(files_under(templates))
    files = {f"_{n}": file for n, file in enumerate([*sources, *files_under(snippets)])}
    includes = {name: f'include "kops/templates/{name}"' for name in files}
    definitions = [
        f"{{{{ define {json.dumps(file.name)} }}}}{{{{ {includes[name]} . }}}}{{{{ end }}}}"
        for name, file in list(files.items())[len(sources) :]
    ]
    # As base64, so that Helm neither reorders the documents nor requires them to be objects.
    outputs = [
        f"text{name}: '{{{{ {includes[name]} .Values | b64enc }}}}'"
        for name in list(files)[: len(sources)]
    ]
    with tempfile.TemporaryDirectory() as directory:
        (inside := Path(directory, "templates")).mkdir()
        Path(directory, "Chart.yaml").write_text("apiVersion: v2\nname: kops\nversion: 1.0.0\n")
        Path(directory, "values.yaml").write_text(json.dumps({"clusterName": cluster}))
        for name, file in files.items():
            (inside / name).write_text(_for_helm(file), "utf-8")
        (inside / "_snippets").write_text("".join(definitions), "utf-8")
        (inside / "output.yaml").write_text("\n".join(outputs))
        try:
            output = helm.template_directory(Path(directory), *flags).decode()
        except HelmFailed as error:
            raise KubewrightError(_with_file_names(error.message, files), fix=_FIX) from None
    texts = [base64.b64decode(each).decode() for each in re.findall(r"text_\d+: '(.*)'", output)]
    for file, text in zip(sources, texts, strict=True):
        if fail_on_missing and _MISSING in text:
            line = next(each for each in text.splitlines() if _MISSING in each)
            before = line.partition(_MISSING)[0].strip()
            raise KubewrightError(
                f"{file} uses a value that is not set, after `{before}`.",
                fix="Give it with --values or --set.",
            )
    return texts


def files_under(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        yield from sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def _for_helm(file: Path) -> str:
    """Return a template with Helm's equivalent of the two functions that differ."""

    def rewritten(action: re.Match[str]) -> str:
        # kOps' indent leaves the first line alone, and Helm has no env.
        if re.search(r"(?<![\w.$\"])indent\s", _PIPED_INDENT.sub("", action[0])):
            raise KubewrightError(
                f"{file} calls indent outside a pipeline.", fix="Write it as `TEXT | indent 4`."
            )
        text = _PIPED_INDENT.sub(r'| indent \1 | trimPrefix (repeat \1 " ")', action[0])
        return _VARIABLE.sub(lambda name: _literal(os.environ.get(name[1], "")), text)

    return _ACTION.sub(rewritten, as_text(file.read_bytes()))


def _literal(text: str) -> str:
    return f'(b64dec "{base64.b64encode(os.fsencode(text)).decode()}")'


def _with_file_names(message: str, files: dict[str, Path]) -> str:
    return re.sub(r"kops/templates/(_[0-9]+)", lambda found: str(files[found[1]]), message)
