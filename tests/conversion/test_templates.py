"""`toolbox template`, with the real Helm."""

from pathlib import Path

import pytest

from tests.cli.conftest import kw  # noqa: F401

pytestmark = pytest.mark.binaries
TEMPLATE = """\
{{ define "zone" }}{{ .region }}a{{ end -}}
# {{ .clusterName }} of {{ env "USER" }}
kind: Cluster
spec:
  version: {{ .version | quote }}
  zone: {{ template "zone" . }}
  size: {{ default 2 .size }}
  policy: |
    {{ include "policy.json" . | indent 4 }}
---
kind: Another
"""
RENDER = "toolbox template --template t.tmpl --snippets parts --values a,b.yaml --name demo"


@pytest.fixture(autouse=True)
def files(kw):  # noqa: F811
    Path("t.tmpl").write_text(TEMPLATE)
    Path("parts").mkdir()
    Path("parts/policy.json").write_text('[\n  "{{ .region }}"\n]')
    Path("a").write_text("region: us-east-1\nversion: 1.30\n")
    Path("b.yaml").write_text("region: eu-west-1\n")


def test_values_snippets_and_the_functions_that_differ_from_helms(kw):  # noqa: F811
    assert kw(f"{RENDER} --set size=3 --set-string version=1.30") == (
        '# demo of zoe\nkind: Cluster\nspec:\n  version: "1.30"\n  zone: eu-west-1a\n  size: 3\n'
        '  policy: |\n    [\n      "eu-west-1"\n    ]\n---\nkind: Another\n'
    )
    assert kw(f"{RENDER} --format-yaml --out c.yaml") == ""
    assert Path("c.yaml").read_text().startswith("kind: Cluster\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: {{ .nmae }}", "t.tmpl uses a value that is not set, after `name:`"),
        ("a\n{{ ChannelRecommendedImage }}", 't.tmpl:2): function "ChannelRecommendedImage" not'),
        ('{{ indent 2 "a" }}', "t.tmpl calls indent outside a pipeline"),
    ],
)
def test_a_mistake_is_named_by_its_own_file(kw, text, message):  # noqa: F811
    Path("t.tmpl").write_text(text)
    assert message in kw.refuses(RENDER)
