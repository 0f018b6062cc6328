"""Edits to YAML text change the data as asked, and keep every comment."""

import copy
import json
import re

import pytest
import yaml

from kubewright.spec.yaml.editor import YamlText

BLOCK = """\
# 1
kind: A  # 2
spec:
  # 3
  empty:
  text: |
    a # not a comment

  # 4
  quoted: "a # b"  # 5
  flow: {a: 1, b: [x, y]}  # 6
  items:
  - name: a  # 7
    # 8
    size: 1
  # 9
  -   name: b
  - [1]
  - - c
    - d
  lone:
    only: 1  # 10
  last: é
# 11
"""
DATA = yaml.safe_load(BLOCK)
FORMS = {"block": BLOCK, "json": json.dumps(DATA), "indented json": json.dumps(DATA, indent=2)}


def paths(data, path=()):
    steps = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    for step in steps:
        yield (*path, step)
        yield from paths(data[step], (*path, step))


def holder(data, path):
    for step in path[:-1]:
        data = data[step]
    return data


def comments(text):
    return sorted(re.findall(r"# \d+", text))


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("value", [..., "no", {"a": ["b\nc\n"]}], ids=["remove", "text", "map"])
def test_each_field(text, value):
    for path in paths(DATA):
        edited, expected = YamlText(text), copy.deepcopy(DATA)
        if value is ...:
            edited.remove((0, *path))
            del holder(expected, path)[path[-1]]
        else:
            edited.set((0, *path), value)
            holder(expected, path)[path[-1]] = value
        assert yaml.safe_load(edited.text) == expected, path
        assert comments(edited.text) == comments(text), path


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("inside", [(), ("flow",), ("lone",), ("items", 0), ("items", 1)])
def test_a_new_field_gets_the_maps_around_it(text, inside):
    edited, expected = YamlText(text), copy.deepcopy(DATA)
    edited.set((0, "spec", *inside, "new", "deeper"), "None")
    holder(expected, ("spec", *inside, "new"))["new"] = {"deeper": "None"}
    assert yaml.safe_load(edited.text) == expected


def test_what_an_alias_stands_for_is_changed_at_its_anchor():
    edited = YamlText("a: &shared\n  old: 1\n  kept: 2\nb: *shared\nc:\n  <<: *shared\n  own: 3\n")
    edited.remove((0, "c", "old"))
    assert yaml.safe_load(edited.text)["b"] == {"kept": 2}
    edited.remove((0, "b", "kept"))
    assert yaml.safe_load(edited.text) == {"a": {}, "b": {}, "c": {"own": 3}}
