import codecs
import io
import json

import pytest

from kubewright.errors import InvalidInput
from kubewright.spec.loader import MAX_BYTES, dump_yaml, load, parse
from kubewright.spec.manifest import build
from tests.spec.samples import RICH, built, manifest

DATA = built(RICH).documents()
FORMS = {
    "byte-order mark": RICH.encode("utf-8-sig"),
    "CRLF": RICH.replace("\n", "\r\n").encode(),
    "UTF-16": RICH.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": codecs.BOM_UTF16_BE + RICH.encode("utf-16-be"),
    "comments": RICH.replace("\n", " # note\n# more\n").encode(),
    "empty documents": f"---\n---\n# nothing\n---\n{RICH}...\n---\n".encode(),
    "directive": f"%YAML 1.1\n---\n{RICH}".encode(),
    "no last newline": RICH.rstrip().encode(),
    "JSON array": json.dumps(DATA, separators=(",", ":")).encode(),
    "JSON with tabs": json.dumps(DATA, indent="\t").encode(),
    "List": json.dumps({"apiVersion": "v1", "kind": "List", "items": DATA}).encode(),
}
LAUGHS = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
UNREADABLE = {
    "indentation": (b"a:\n  b: 1\n c: 2\n", 3, "not valid YAML"),
    "tab": (b"a:\n\tb: 1\n", 2, "spaces, not tabs"),
    "open quote": (b'a: "b\nc: d\n', 3, "from line 1 on"),
    "Latin-1": ("a: b\nc: Zoë\n".encode("latin-1"), 2, "Save it as UTF-8"),
    "escape": (b'a: "\\UFFFFFFFF"', 1, "escapes"),
    "half a character": (b'a: "\\ud83d"', 1, "escapes"),
    "YAML version": (b"%YAML 1.9\n---\na: b", 1, "directives"),
    "tag": (b"a: !Ref b", 1, "tags"),
    "template": (b"a: {{ name }}", 1, "template"),
    "prose": (b"hello", 1, "expected a document"),
    "unknown alias": (b"a: &x 1\n---\nb: *x", 3, "same document"),
    "cycle": (b"a: &x [*x]", 1, "no finished anchor"),
    "merge of text": (b"<<: a", 1, "only maps"),
    "List without items": (b"kind: List", 1, "needs items"),
    "List with two lists": (b"kind: List\nitems: []\nitems: []", 3, "items is repeated"),
    "size": (b"#" * (MAX_BYTES + 1), None, "4 MiB"),
    "nesting": (b"[" * 100_000, 1, "64 levels"),
    "nesting by alias": (b"a: &a %s\nb: [[[*a]]]" % (b"[" * 62 + b"]" * 62), 2, "64 levels"),
    "aliases": (LAUGHS.encode(), 6, "100,000 values"),
    "aliases of text": (b"a: &a %s\nb: [%s]" % (b"x" * 20_000, b"*a," * 900), 2, "16 MiB"),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_forms_that_people_save(content):
    assert build(parse(content, "c")) == built(RICH)


@pytest.mark.parametrize(("content", "line", "words"), UNREADABLE.values(), ids=UNREADABLE)
def test_unreadable_files(content, line, words):
    with pytest.raises(InvalidInput) as caught:
        parse(content, "c.yaml")
    [problem] = caught.value.problems
    assert (problem.file, problem.line) == ("c.yaml", line)
    assert words in str(problem)


@pytest.mark.parametrize(
    "text", ["1.30", "1.5", "on", "no", "007", "7", "true", "True", "1e3", "0x1F", "2024-01-01"]
)
def test_text_stays_as_typed(text):
    result = built(manifest(nodes=f"nodeLabels:\n  {text}: {text}"))
    assert result.groups["nodes"].node_labels == {text: text}
    assert built(dump_yaml(result.documents())) == result


def test_json_keeps_a_numbers_zero_and_joins_escaped_halves():
    [document] = parse(b'{"a": 1.30, "b": "\\ud83d\\ude00", "c": 2}', "c.json")
    assert document.data == {"a": "1.30", "b": "\U0001f600", "c": 2}


def test_merges_yield_to_own_keys_and_to_earlier_merges():
    [document] = parse(b"a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}", "c")
    assert document.data["c"] == {"x": 3, "y": 1, "z": 2}
    assert document.problems == ()


def test_aliases_are_copies():
    [document] = parse(b"a: &a {x: 1}\nb: *a", "c")
    document.data["a"]["x"] = 2
    assert document.data["b"] == {"x": 1}


def test_dumps_quote_what_yaml_1_1_would_misread():
    text = dump_yaml([{"on": ["no", "y", "1:30", "0644", "=", "web", 1e-07], "file": "a\nb\n"}])
    assert text == (
        '"on":\n- "no"\n- "y"\n- "1:30"\n- "0644"\n- "="\n- web\n- 1.0e-07\nfile: |\n  a\n  b\n'
    )


def test_files_directories_and_stdin_are_read_in_order(tmp_path):
    directory = tmp_path / "mes données"
    (directory / "inner.yaml").mkdir(parents=True)
    for name in ("b.yml", "c.JSON", "a.yaml", ".hidden.yaml", "notes.txt", "../z"):
        (directory / name).write_text(json.dumps({"kind": name}))
    (directory / "empty.yaml").touch()
    documents = load([str(tmp_path / "z"), "-", str(directory)], io.BytesIO(b"kind: piped"))
    assert [one.kind for one in documents] == ["../z", "piped", "a.yaml", "b.yml", "c.JSON"]
    assert [one.file for one in documents[1:3]] == ["<stdin>", str(directory / "a.yaml")]


def test_every_unreadable_source_is_reported(tmp_path):
    (tmp_path / "broken").write_text("a: [")
    (tmp_path / "empty").mkdir()
    sources = [*(str(tmp_path / name) for name in ("missing", "broken", "empty")), "-", ""]
    with pytest.raises(InvalidInput) as caught:
        load(sources, io.BytesIO())
    assert [problem.message.partition(":")[0] for problem in caught.value.problems] == [
        "cannot be read",
        "is not valid YAML or JSON",
        "holds no documents",
        "holds no documents",
        "a file's name is empty",
    ]


def test_a_closed_stdin_holds_no_documents(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(InvalidInput, match="<stdin>: holds no documents"):
        load(["-"])
