"""Every command in the docs, the examples and the templates is parsed by its real program."""

import re
import shlex
import subprocess
from functools import cache
from itertools import takewhile

import pytest
import typer
from typer.core import TyperGroup

from kubewright.cli.main import command_tree
from kubewright.cli.parsing.invocation import Invocation
from kubewright.errors import KubewrightError
from kubewright.events import ignore
from kubewright.services.tools import binary
from tests.downloads import EXTRAS, ROOT, kubernetes_bin, terraform_bin

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
OTHERS = ("helm", "kubectl", "terraform", "tofu")
# The shell's own commands, and programs that the tests do not have.
NOT_PARSED = ("aws", "cd", "conftest", "docker", "export", "gh", "kops", "sops")
NOT_PARSED += ("curl", "echo", "mkdir", "sleep")


@pytest.fixture(autouse=True)
def named_files(tmp_path, monkeypatch):
    """Make the files and directories whose existence a parser checks."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "infra").mkdir()
    for name in ("FILE", "app.tar"):
        (tmp_path / name).touch()


def split(line):
    """Yield the words of each command on a shell's line, without its redirections."""
    for part in re.split(r" (?:&&|\|\||\|) |; ", re.sub(r"(^|\s)#.*", "", line)):
        words = list(takewhile(lambda word: word not in ("<", ">", ">>"), shlex.split(part)))
        while words and re.match(r"[A-Z_]+=|sudo$", words[0]):
            del words[0]
        if words:
            yield words


def lines_in(file):
    """Yield each line that may be a command, and whether it must be a whole one."""
    text = file.read_text().replace("\\\n", " ")
    if file.suffix != ".md":
        for line in re.findall(r"^ *(?:#|- run:) +((?:kubewright|terraform) .*)", text, re.M):
            yield line, True
    for language, block in FENCED.findall(text):
        for line in map(str.strip, block.splitlines()):
            if language in ("sh", "bash") or re.match(r"\$ |kubewright [^= ]", line):
                yield line.removeprefix("$ "), True
    for span in re.findall(r"`([^`]+)`", FENCED.sub("", text)):
        first, *rest = span.replace("\\|", "|").split()
        if rest and first in ("kubewright", "make", "pip", *OTHERS):
            yield " ".join([first, *rest]), False
        elif rest and first in inert_tree().commands:
            yield " ".join(["kubewright", first, *rest]), False


@cache
def documented():
    files = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    for directory in ("examples", "src/kubewright/scaffold/templates"):
        files += [f for f in (ROOT / directory).rglob("*") if f.suffix in (".md", ".tf", ".yaml")]
    return [
        (f"{file.relative_to(ROOT)}: {line}", words, whole)
        for file in files
        for line, whole in lines_in(file)
        for words in split(line.replace(" SHELL", " bash"))
    ]


def commands_of(name):
    return [(where, words[1:], whole) for where, words, whole in documented() if words[0] == name]


@cache
def inert_tree():
    """The real tree of commands, in which each does nothing once its arguments are parsed."""
    pending = [root := command_tree()]
    for command in pending:
        command.callback = lambda **arguments: None
        pending += command.commands.values() if isinstance(command, TyperGroup) else ()
    return root


def refusal(arguments, whole):
    try:
        inert_tree().main(arguments, "kubewright", standalone_mode=False, obj=Invocation())
    except KubewrightError as error:
        return str(error)
    except typer.TyperException as error:
        # A sentence may name a command or a flag without what must follow it.
        if whole or not re.match("Missing|.* requires an argument", error.format_message()):
            return error.format_message()
    return None


def test_the_command_line_parses_every_command_of_ours():
    ours = commands_of("kubewright")
    assert ["get", "NAME", "-o", "yaml"] in [arguments for _, arguments, _ in ours]
    refused = {where: refusal(arguments, whole) for where, arguments, whole in ours}
    assert not "\n".join(f"{where}: {reason}" for where, reason in refused.items() if reason)


@pytest.mark.parametrize(
    "line", ["update clustre", "get all --ful", "get a -o xml", "get a b", "get keypairs", "init"]
)
def test_a_wrong_command_would_be_found(line):
    assert refusal(line.split(), whole=True)


def test_every_make_target_exists():
    targets = set(re.findall(r"^([\w-]+):(?!=)", (ROOT / "Makefile").read_text(), re.MULTILINE))
    named = {word for _, words, _ in commands_of("make") for word in words if "=" not in word}
    assert "test" in named
    assert named - targets == set()


def test_every_install_is_of_the_clone_with_the_constraints_and_a_real_extra():
    tested = [["install", "-c", "constraints.txt", f".[{extra}]"] for extra in EXTRAS]
    tested += [["install", "-c", "constraints.txt", "."], ["install"]]
    assert commands_of("pip")
    assert [where for where, words, _ in commands_of("pip") if words not in tested] == []


@pytest.mark.binaries
def test_other_programs_know_their_commands(monkeypatch):
    monkeypatch.setenv("CHECKPOINT_DISABLE", "1")
    paths = {"helm": binary("helm", ignore), "kubectl": kubernetes_bin("1.34.3") / "kubectl"}
    paths |= {name: terraform_bin(name) / name for name in ("terraform", "tofu")}
    for name in OTHERS:
        for words, where in {tuple(w): where for where, w, _ in commands_of(name)}.items():
            own = takewhile(lambda word: word != "--", words)
            done = subprocess.run([paths[name], *own, "--help"], capture_output=True, text=True)
            assert done.returncode == 0, f"{where}\n{done.stderr}"


def test_no_block_runs_a_program_that_these_tests_do_not_know():
    known = ("kubewright", "make", "pip", *OTHERS, *NOT_PARSED)
    assert [where for where, words, whole in documented() if whole and words[0] not in known] == []
