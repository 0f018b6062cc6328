"""A mistake in a service's files is an error, and what real repositories contain is not."""

import json
import shutil
from pathlib import Path

import pytest

from kubewright.applier.documents import read_objects
from kubewright.errors import Invalid, InvalidInput
from kubewright.spec.yaml.kubernetes import read_all
from tests.services.repositories import CHART, MAP, rendered, write
from tests.spec.samples import manifest

pytestmark = [pytest.mark.binaries, pytest.mark.usefixtures("kw")]

OTHER = MAP.replace("name: a", "name: b")
SWITCHED = f"{{{{ if .Values.enabled }}}}\n{MAP}{{{{ end }}}}"
HOOK = MAP.replace("name: a", "name: h, annotations: {helm.sh/hook: WHEN}")
BOMB = "x0: &x0 [a]\n" + "".join(
    f"x{n}: &x{n} [{', '.join([f'*x{n - 1}'] * 9)}]\n" for n in range(1, 7)
)
TEXT_BOMB = f"text: &text {'a' * 100_000}\nmany: [{', '.join(['*text'] * 200)}]\n"
TOO_LARGE = "100,000 values or 16 MiB of text once its aliases are expanded, on line"
KUSTOMIZATION = "k/kustomization.yaml"


def refusal(service, files):
    write(files)
    with pytest.raises(InvalidInput) as caught:
        rendered(service)
    return str(caught.value)


@pytest.mark.parametrize(
    ("service", "files", "message"),
    [
        ("{manifests: []}", {}, "a.manifests: is empty"),
        ("{manifests: [a.yaml]}", {"a.yaml": ""}, "a.yaml: is empty"),
        ("{manifests: [a.yaml, b.yaml]}", {"a.yaml": MAP, "b.yaml": "# no"}, "b.yaml has no obj"),
        ("{manifests: [a.yaml]}", {"a.yaml": "{kind: List, items: []}"}, "a.yaml has no objects"),
        ('{manifests: [a.yaml, "# no\\n"]}', {"a.yaml": MAP}, "manifests[1]: has no objects"),
        ("{manifests: [d]}", {"d/.keep": ""}, "d has no objects"),
        ("{manifests: [d]}", {"d/below/a.yaml": MAP}, "and no subdirectories"),
        ("{manifests: [d]}", {"d/a.yaml": MAP, "d/b.yaml": ""}, "d/b.yaml: is empty"),
        ("{manifests: [d]}", {"d/a.yaml": MAP, "d/b.yaml": "---\n \n"}, "d/b.yaml: is empty"),
        ("{kustomize: k}", {KUSTOMIZATION: "resources: []"}, "renders no objects"),
        (
            "{kustomize: k}",
            {
                KUSTOMIZATION: "resources: [a.yaml, ../base]",
                "k/a.yaml": MAP,
                "base/kustomization.yaml": "resources: [b.yaml]",
                "base/b.yaml": "",
            },
            "base/b.yaml: is empty",
        ),
        ("{manifests: [a.yaml], patches: [{path: p}]}", {"a.yaml": MAP, "p": ""}, "p: is empty"),
        (
            "{helm: {chart: c, values: {enable: true}}}",
            CHART | {"c/templates/a.yaml": SWITCHED, "c/templates/t": HOOK.replace("WHEN", "test")},
            "the chart renders no objects",
        ),
        (
            "{helm: {chart: c}, dependsOn: [b]}, b: {manifests: [a.yaml]}",
            CHART | {"c/templates/a.yaml": SWITCHED, "a.yaml": MAP},
            "the chart renders no objects",
        ),
    ],
)
def test_a_source_that_renders_nothing_is_refused(service, files, message):
    assert message in refusal(service, files)


def test_a_directory_may_have_a_file_of_comments():
    write({"d/a.yaml": MAP, "d/later.yaml": "# kind: Secret\n", "d/unused/b.yaml": OTHER})
    assert [body["metadata"]["name"] for body in rendered("{manifests: [d]}").objects] == ["a"]


@pytest.mark.parametrize(
    "files",
    [
        {"c/crds/a.yaml": MAP},
        {"c/templates/a.yaml": HOOK.replace("WHEN", "post-install")},
        {"c/templates/a.yaml": MAP.replace("name: a", "name: a, labels: {app: x, app: z}")},
        {"c/templates/a.yaml": f"{MAP}data: {{}}\n", "c/values.yaml": "a: 1\na: 2\n"},
    ],
)
def test_a_chart_may_have_only_crds_or_hooks_and_may_repeat_keys(files):
    write(CHART | files)
    assert rendered("{helm: {chart: c}}").chart


def test_a_chart_may_be_empty_until_the_service_that_it_depends_on_is_there():
    gated = SWITCHED.replace(".Values.enabled", '.Capabilities.APIVersions.Has "example.com/v1"')
    write(CHART | {"c/templates/a.yaml": gated, "a.yaml": MAP})
    assert rendered("{helm: {chart: c}, dependsOn: [b]}, b: {manifests: [a.yaml]}").chart


def test_a_file_that_moved_into_a_subdirectory_is_not_taken_for_removed(kw):
    write(
        {"d/a.yaml": MAP, "d/b.yaml": OTHER, "c.yaml": manifest("services: {a: {manifests: [d]}}")}
    )
    kw("create -f c.yaml")
    Path("d/storage").mkdir()
    Path("d/b.yaml").rename("d/storage/b.yaml")
    said = kw.refuses("replace -f c.yaml")
    assert "ConfigMap b would be deleted: it is now in d/storage/b.yaml" in said

    assert len(rendered("{manifests: [d, d/storage]}").objects) == 2
    shutil.rmtree("d/storage")
    assert len(rendered("{manifests: [d]}").objects) == 1


@pytest.mark.parametrize(
    ("service", "files", "message"),
    [
        (
            "{manifests: [a.yaml]}",
            {"a.yaml": MAP + OTHER},
            "a.yaml: repeats the key apiVersion on line 5\n  If another object starts there",
        ),
        (f"{{manifests: [{json.dumps(MAP + OTHER)}]}}", {}, "key apiVersion on line 5"),
        ("{manifests: [a.yaml]}", {"a.yaml": MAP.replace("k: v", "k: v, 'k': w")}, "k on line 4"),
        ('{helm: {chart: c, values: "a: 1\\na: 2"}}', CHART, "repeats the key a on line 2"),
        (
            "{helm: {chart: c}}",
            CHART | {"c/templates/a.yaml": MAP + OTHER},
            "the output of c/templates/a.yaml: repeats the key apiVersion on line 5",
        ),
        (
            "{kustomize: k}",
            {KUSTOMIZATION: "resources: [a]\nresources: [b]", "k/a": MAP, "k/b": OTHER},
            "kustomization.yaml: repeats the key resources on line 2",
        ),
    ],
)
def test_a_repeated_key_is_refused_with_its_line(service, files, message):
    assert message in refusal(service, files)


def test_an_installed_release_with_a_lost_separator_stays_readable():
    assert read_objects(MAP + OTHER) == read_objects(OTHER)


def test_merge_keys_and_aliases_give_copies():
    (found,) = read_all("a: &a {k: [1], b: 1}\nb: &b {b: 2, c: 2}\nc: {<<: [*a, *b], c: 3}\nd: *a")
    assert found["c"] == {"k": [1], "b": 1, "c": 3}
    assert found["d"] == found["a"]
    assert found["d"]["k"] is not found["a"]["k"]


@pytest.mark.parametrize("bomb", [BOMB, TEXT_BOMB], ids=["values", "text"])
@pytest.mark.parametrize(
    ("service", "files"),
    [
        ("{manifests: [a.yaml]}", {"a.yaml": f"{MAP}BOMB"}),
        ("{manifests: [BOMB]}", {}),
        ("{manifests: [a.yaml], patches: [{path: p}]}", {"a.yaml": MAP, "p": f"{MAP}BOMB"}),
        ("{kustomize: k}", {KUSTOMIZATION: "resources: [a.yaml]", "k/a.yaml": f"{MAP}BOMB"}),
        ("{helm: {chart: c, values: BOMB}}", CHART),
        ("{helm: {chart: c}}", CHART | {"c/values.yaml": "BOMB"}),
    ],
)
def test_an_alias_bomb_is_refused(service, files, bomb):
    files = {name: text.replace("BOMB", bomb) for name, text in files.items()}
    assert TOO_LARGE in refusal(service.replace("BOMB", json.dumps(bomb)), files)


def test_the_limits_do_not_count_what_a_file_spells_out():
    (found,) = read_all(f"a: &a 1\nb: [{'x, ' * 110_000}*a]")
    assert len(found["b"]) == 110_001


def test_deep_nesting_is_refused():
    with pytest.raises(Invalid, match="nested more than 200 levels deep on line 1"):
        read_all("[" * 1000 + "]" * 1000)


def test_json_may_escape_an_emoji():
    data = {"a": "\U0001f600\U0001f600", "b": "\\\U0001f600", "c": "\\ud83d\\ude00"}
    assert read_all(json.dumps(data).encode()) == [data]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```yaml\nkind: A\n```\n", "Markdown fence on line 1"),
        ("apiVersion:\xa0v1\nkind: A\n", "Line 1 has a no-break space"),
        ("metadata:\n\tname: a\n", "not tabs"),
        ('{\n// a note\n"kind": "A"}', "comment on line 2"),
    ],
)
def test_a_syntax_error_in_pasted_text_names_its_cause(text, cause):
    with pytest.raises(Invalid) as caught:
        read_all(text.encode())
    assert cause in caught.value.fix
