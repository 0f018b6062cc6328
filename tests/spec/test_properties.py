import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubewright.errors import InvalidInput
from kubewright.spec.document import Document
from kubewright.spec.loader import dump_yaml, parse
from kubewright.spec.manifest import build
from tests.spec.samples import RICH, built

pytestmark = pytest.mark.slow

DATA = built(RICH).documents()
TEXT = st.text(max_size=8) | st.text(" \n\t#:-'\"|>.019eynox{[&*!%\x85\u2028\ufeff", max_size=8)
SCALARS = st.none() | st.booleans() | st.integers(-(2**64), 2**64) | TEXT
VALUES = st.recursive(
    SCALARS | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
SYNTAX = [bytes([byte]) for byte in b"\n\t :-[]{}\"'&*!|>?%\\\xff\0"] + [b"<<: ", b"\n---\n"]


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths(value[key], (*path, key))


def replaced(documents, path, value):
    holder = documents = copy.deepcopy(documents)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return documents


def check_builds_or_explains(read):
    try:
        manifest = build(read())
    except InvalidInput as error:
        explained = [bool(problem.message and problem.fix) for problem in error.problems]
    else:
        stored = json.loads(json.dumps(manifest.documents(), allow_nan=False))
        assert build([Document(data) for data in stored]) == manifest
        return
    assert set(explained) == {True}


FIELDS = [path for path in paths(DATA) if len(path) > 1]


def test_any_field_may_hold_any_shape():
    for path in FIELDS:
        for value in (None, "x", 2, [], [None], {}, {"x": []}):
            documents = [Document(data) for data in replaced(DATA, path, value)]
            check_builds_or_explains(lambda documents=documents: documents)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(FIELDS), VALUES | st.floats(), max_size=4))
def test_damaged_data_builds_or_is_explained(damage):
    documents = DATA
    for path in sorted(damage, key=len, reverse=True):
        documents = replaced(documents, path, damage[path])
    check_builds_or_explains(lambda: [Document(data) for data in documents])


@settings(max_examples=80)
@given(st.integers(0, len(RICH)), st.integers(0, 12), st.lists(st.sampled_from(SYNTAX), max_size=3))
def test_damaged_files_build_or_are_explained(start, length, noise):
    content = RICH.encode()[:start] + b"".join(noise) + RICH.encode()[start + length :]
    check_builds_or_explains(lambda: parse(content, "c.yaml"))


@settings(max_examples=200)
@given(st.lists(st.dictionaries(TEXT, VALUES, max_size=3), max_size=2))
def test_dumps_read_back_exactly(documents):
    again = [one.data for one in parse(dump_yaml(documents).encode(), "c.yaml")]
    assert json.dumps(again) == json.dumps(documents)
