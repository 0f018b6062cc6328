"""A flag that takes one value is never given two."""

import pytest
from typer.core import TyperGroup, TyperOption

from kubewright.cli.main import command_tree


def single_valued(command, words=()):
    for option in command.params:
        if isinstance(option, TyperOption) and not option.is_flag and not option.multiple:
            yield " ".join(words), option.opts
    for name, below in command.commands.items() if isinstance(command, TyperGroup) else ():
        yield from single_valued(below, (*words, name))


def test_every_flag_of_every_command(kw, monkeypatch):
    tree = command_tree()
    monkeypatch.setattr("kubewright.cli.main.command_tree", lambda: tree)
    found = list(single_valued(tree))
    assert ("apply", ["--env"]) in found
    for command, flags in found:
        twice = f"{flags[0]}=a {flags[-1]}=b"
        # What follows `kubectl` is kubectl's own.
        said = kw.refuses(f"{twice} {command}" if command == "kubectl" else f"{command} {twice}")
        assert "takes one value, and is given 'a' and 'b'" in said, command


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("apply -f c.yaml --env ops --env apps --yes", "--env takes one value"),
        ("get -o yaml clusters -o json", "-o takes one value"),
        ("get clusters -oyaml --output json", "--output takes one value"),
        ("update cluster demo -yojson -o text", "-o takes one value"),
        ("create cluster a --master-count 1 --control-plane-count 3", "takes one value"),
        ("--state file:///a version --state file:///b", "More than one state store"),
        ("--name a render -f c.yaml --name b", "More than one cluster"),
    ],
)
def test_in_any_spelling_and_position(kw, demo, line, words):
    assert words in kw.refuses(line)


def test_the_same_value_may_be_repeated(kw, demo):
    assert kw("get -o json clusters -ojson") == kw("get clusters -o json")
