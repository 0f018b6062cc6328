import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubewright.codegen.hcl import render
from kubewright.codegen.labels import assign, plain_label
from kubewright.codegen.module import Block, Module
from kubewright.graph.values import Json, Map
from tests.clouds.aws.terraform import terraform

AWKWARD = ["1", "a.b", "a-b", "a/b", "a--b", "1x", "prefix_1x", "ebs-1", "a:b", "a_b", "x" * 300]
names = st.lists(
    st.sampled_from(AWKWARD) | st.text("1a.-/:*é", min_size=1, max_size=4), unique=True
)


def blocks(listed):
    return [Block("kind", name, {}) for name in listed]


@given(st.lists(names, min_size=1, max_size=4))
def test_labels_are_legal_distinct_and_stable(generations):
    labels = {}
    for listed in generations:
        before = dict(labels.get("kind", {}))
        assert assign(blocks(listed), labels) == assign(blocks(listed[::-1]), labels)
        labels = assign(blocks(listed), labels)
        now = labels.get("kind", {})
        assert before.items() <= now.items()
        assert len(set(now.values())) == len(now)
        for name in listed:
            assert re.fullmatch(r"[A-Za-z_][-A-Za-z0-9_]*", now[name])
            assert now[name] == plain_label(name) or plain_label(name) in now.values()


@pytest.mark.binaries
@pytest.mark.parametrize("binary", ["terraform", "tofu"])
def test_text_stays_text_and_the_layout_is_terraforms_own(tmp_path, binary):
    texts = [
        "${a}",
        "$${a}",
        "$$${a}",
        "%{if}",
        "%%{a}",
        "$%{",
        '"\\',
        "a\nb\r\t\x1b",
        "é😀\u2028",
        "$",
        "",
    ]
    document = Json({"for": 1, "null": None, "list": [{"a": [1.5, True]}, {}], "long": texts * 3})
    outputs = {"texts": texts, "map": Map({text: text for text in texts}), "document": document}
    block = Block(
        "terraform_data", "1.a", {"input": document, "lifecycle": {"prevent_destroy": True}}
    )
    for path, content in render(Module({}, [block], outputs), assign([block], {})).items():
        (tmp_path / path).write_bytes(content)
    terraform(tmp_path, "fmt", "-check", "-diff", binary=binary)
    terraform(tmp_path, "apply", "-auto-approve", binary=binary)
    read = {
        k: v["value"]
        for k, v in json.loads(terraform(tmp_path, "output", "-json", binary=binary)).items()
    }
    assert read | {"document": json.loads(read["document"])} == outputs
