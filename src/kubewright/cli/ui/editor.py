"""Open a document in the user's editor."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kubewright.cli.parsing.invocation import Invocation
from kubewright.cli.ui.output import note
from kubewright.errors import KubewrightError
from kubewright.spec.document import Document
from kubewright.spec.loader import dump_yaml, parse


@contextmanager
def edited(run: Invocation, document: dict[str, Any], verb: str) -> Iterator[list[Document]]:
    """Yield what the editor saved. If the block fails, the file stays, for `verb -f`."""
    descriptor, name = tempfile.mkstemp(prefix="kubewright-", suffix=".yaml")
    path, original = Path(name), dump_yaml([document]).encode()
    with os.fdopen(descriptor, "wb") as file:
        file.write(original)
    try:
        _run_editor(path)
        yield parse(path.read_bytes(), name)
    except BaseException as error:
        if path.exists() and path.read_bytes() != original:
            kept = f"Your edit is kept in {path}. When it is right, run:"
            kept += f"\n  {run.command(verb, '-f', name)}"
            # The notes of an interrupt or of an unexpected exception are not shown.
            (error.add_note if isinstance(error, KubewrightError | OSError) else note)(kept)
        else:
            path.unlink(missing_ok=True)
        raise
    path.unlink()


def _run_editor(path: Path) -> None:
    editor = os.environ.get("KUBE_EDITOR") or os.environ.get("EDITOR") or "vi"
    # Through the shell, as git does it: the setting may hold arguments and quotes.
    if code := subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "sh", path]):
        raise KubewrightError(
            f"The editor `{editor}` ended with the code {code}, so nothing was stored.",
            fix="Choose another with KUBE_EDITOR or EDITOR.",
        )
