"""Read and write manifests: files, directories and standard input; YAML and JSON."""

import io
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from kubewright.errors import InvalidInput, Problem
from kubewright.spec.document import Document

MAX_BYTES = 4 * 2**20
_SUFFIXES = (".yaml", ".yml", ".json")


def load(sources: Sequence[str], stdin: BinaryIO | None = None) -> list[Document]:
    """Return the documents in files, in directories and, for `-`, on standard input."""
    documents: list[Document] = []
    problems: list[Problem] = []
    for source in sources:
        documents += _load_source(source, stdin, problems)
    if problems:
        # Imported late: printing a spec needs this module, but not the models.
        from kubewright.spec.manifest import field_problems

        raise InvalidInput(problems + field_problems(documents))
    if any(each.kind == "KubeSchedulerConfiguration" for each in documents):
        from kubewright.spec.kops_forms import with_scheduler_config

        return with_scheduler_config(documents)
    return documents


def read_texts(sources: Sequence[str]) -> list[str]:
    """Return the text of each file, once it is known to be YAML."""
    texts = []
    for file in (each for source in sources for each in files_in(source)):
        try:
            content = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        except OSError as error:
            raise InvalidInput([_unreadable(file, error)]) from None
        if parse(content, "<stdin>" if file == "-" else file):
            texts.append(as_text(content))
    if not texts:
        raise InvalidInput([Problem("holds no documents", "Give a manifest.", file=sources[0])])
    return texts


def as_text(content: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), "replace").read()


def parse(content: bytes, file: str) -> list[Document]:
    """Return the documents in one file. Empty ones are skipped."""
    if len(content) > MAX_BYTES:
        message = f"is larger than {MAX_BYTES // 2**20} MiB"
        raise InvalidInput([Problem(message, "Split it into several files.", file=file)])
    # Imported late, like the writer: most commands read only the store's JSON.
    from kubewright.spec.yaml.reader import read_documents

    return read_documents(content, file)


def dump_yaml(documents: Iterable[Mapping[str, Any]]) -> str:
    """Return YAML that `parse`, and any YAML 1.1 or 1.2 reader, turns back into the same data."""
    from kubewright.spec.yaml.writer import write_documents

    return write_documents(documents)


def _load_source(source: str, stdin: BinaryIO | None, problems: list[Problem]) -> list[Document]:
    label = "<stdin>" if source == "-" else source
    known = len(problems)
    documents: list[Document] = []
    try:
        if source != "-":
            for file in files_in(source):
                documents += _load_file(file, problems)
        # Python has no sys.stdin when it was started with that closed.
        elif stdin or sys.stdin:
            documents = parse((stdin or sys.stdin.buffer).read(MAX_BYTES + 1), label)
    except OSError as error:
        problems.append(_unreadable(label, error))
    except InvalidInput as error:
        problems += error.problems
    if not documents and len(problems) == known:
        fix = f"Give a manifest, or a directory with files that end in {', '.join(_SUFFIXES)}."
        problems.append(Problem("holds no documents", fix, file=label))
    return documents


def files_in(source: str) -> list[str]:
    # An empty name, as from an unset variable, must not stand for the current directory.
    if not source:
        raise InvalidInput([Problem("a file's name is empty", "Name a file, a directory or -.")])
    if not Path(source).is_dir():
        return [source]
    return sorted(
        str(path)
        for path in Path(source).iterdir()
        # Editors and macOS leave hidden files with the same endings.
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".") and not path.is_dir()
    )


def _load_file(file: str, problems: list[Problem]) -> list[Document]:
    try:
        with Path(file).open("rb") as stream:
            return parse(stream.read(MAX_BYTES + 1), file)
    except OSError as error:
        problems.append(_unreadable(file, error))
    except InvalidInput as error:
        problems += error.problems
    return []


def _unreadable(file: str, error: OSError) -> Problem:
    fix = "Check the path and its permissions."
    if "://" in file:
        fix = "Download it first, or pipe it in and give - as the file."
    return Problem(f"cannot be read: {error.strerror or error}", fix, file=file)
