"""A marker in each place for a secret reaches no message. tests/e2e has the same on a cluster."""

import base64
import json

import pytest

from kubewright.applier.fields import changed
from kubewright.applier.secrets import without_secrets
from kubewright.graph.plan import Difference
from kubewright.services.rendering import RenderedService, Rendering
from kubewright.spec.model.services import Service
from tests.markers import assert_no_marker
from tests.services.repositories import CHART, MAP, rendered, write
from tests.spec.samples import manifest

pytestmark = [pytest.mark.binaries, pytest.mark.usefixtures("kw")]

SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  password: CANARY-1\n"
INLINE = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: CANARY-1}}"
# As people mistype a value, or forget to quote it.
VALUES = [
    "!CANARY-1",
    "!CANARY!x y",
    "*CANARY-1",
    "{{ CANARY-1 }}",
    "'CANARY-1",
    "CANARY: CANARY: x",
    "[CANARY-1]",
]


def kustomized(settings, **files):
    return "{kustomize: k}", {"k/kustomization.yaml": settings} | {
        f"k/{name}": text for name, text in files.items()
    }


def generated(settings, **files):
    return kustomized(f"secretGenerator:\n- name: a\n  {settings}\n", **files)


def templated(template, values="{password: CANARY-1}", **files):
    files = CHART | {f"c/{name}": text for name, text in files.items()}
    return f"{{helm: {{chart: c, values: {values}}}}}", files | {"c/templates/a.yaml": template}


def patched(patch):
    return f"{{manifests: [a.yaml], patches: [{patch}]}}", {"a.yaml": MAP}


FAULTS = [
    *(("{manifests: [a]}", {"a": SECRET.replace("CANARY-1", value)}) for value in VALUES),
    *((f"{{helm: {{chart: c, values: {{a: {value}}}}}}}", {}) for value in VALUES[:-1]),
    *(templated(MAP, **{"values.yaml": f"a: {value}"}) for value in VALUES[2:-1]),
    templated(MAP, **{"values.yaml": "a: !!int CANARY-1"}),
    ("{manifests: [a]}", {"a": SECRET.replace("password: CANARY-1", "{password:CANARY-1}")}),
    ("{manifests: ['password: CANARY-1']}", {}),
    patched("{path: 'data: {k: CANARY-1}'}"),
    patched("{patch: 'data: {k: CANARY-1}'}"),
    patched("{patch: [{op: add, path: /data/k, value: CANARY-1}]}"),
    patched("{patch: [{op: test, path: /data/k, value: CANARY-1}], target: {name: a}}"),
    patched(f"{{patch: {INLINE.replace('name: a', 'name: b')}}}"),
    patched(f"{{patch: {INLINE.replace('{k: CANARY-1}', '[CANARY-1]')}}}"),
    (f"{{manifests: [{INLINE}, {INLINE}], namespace: x}}", {}),
    generated("literals: [password=CANARY-1, CANARY-2]"),
    generated("literals: [password=CANARY-1, password=CANARY-2]"),
    generated("literals: [{password: CANARY-1}]"),
    generated("literals: password=CANARY-1"),
    generated("password=CANARY-1:"),
    generated("files: [password=CANARY-1]"),
    generated("literals: [password=CANARY-1]\n  behavior: merge"),
    generated("envs: [e]", e="password=CANARY-1\npassword=CANARY-2"),
    kustomized("resources: [a]", a=SECRET.replace("metadata: {name: a}\n", "")),
    kustomized("resources: [a]", a=SECRET.replace("kind: Secret\n", "")),
    kustomized("resources: [a]", a="password=CANARY-1"),
    kustomized("resources: [a]", a="- password: CANARY-1"),
    kustomized("resources: [a]\npatches: [{patch: 'data: {k: CANARY-1}'}]", a=MAP),
    kustomized("resources: [a]\npatchesStrategicMerge: ['data: {k: CANARY-1}']", a=MAP),
    templated("{{ fail .Values.password }}"),
    templated("{{ fail .Values.password }}", "{}", **{"values.yaml": "password: CANARY-1"}),
    templated('{{ printf "user:%s" .Values.password | b64enc | fail }}'),
    templated("{{ toJson .Values | fail }}", r'{password: "CANARY<\"\nCANARY&2"}'),
    templated("{{ range .Values.password }}{{ end }}"),
    templated("{{ .Values.password.inner }}"),
    templated("{{ tpl .Values.password . }}", "{password: 'x {{ CANARY1 }}'}"),
    templated("a: {{ .Values.password }}", "{password: '*CANARY-1'}"),
    templated("a: {{ .Values.password }}", "{password: '{{CANARY-1}}'}"),
    templated(
        MAP, **{"values.schema.json": '{"properties": {"password": {"pattern": "^[0-9]+$"}}}'}
    ),
]


@pytest.mark.parametrize(("service", "files"), FAULTS)
def test_no_error_quotes_a_secret(kw, service, files):
    write(files | {"c.yaml": manifest(f"services: {{a: {service}}}")})
    said = kw.refuses("create -f c.yaml")
    assert "c.yaml:" in said
    assert_no_marker(said)


def test_a_redacted_error_still_says_where_and_what(kw):
    service, files = templated("{{ range .Values.password }}{{ end }}", "{password: templates}")
    write(files | {"c.yaml": manifest(f"services: {{a: {service}}}")})
    said = kw.refuses("create -f c.yaml")
    assert "c/templates/a.yaml:1" in said
    assert "range can't iterate over (hidden)" in said


def delivered(service):
    return RenderedService("a", Service.empty(), rendered(service)).objects


def test_a_plan_hides_what_a_patch_sets_or_did_set_and_shows_the_rest():
    write({"a.yaml": MAP})
    patch = "{patch: [{op: add, path: /data/token, value: CANARY-1}], target: {name: a}}"
    (old,) = delivered(f"{{manifests: [a.yaml], patches: [{patch}]}}")
    write({"a.yaml": MAP.replace("k: v", "k: w")})
    (new,) = delivered("{manifests: [a.yaml]}")
    assert changed(old, new) == (
        Difference("data.k", "v", "w"),
        Difference("data.token", "(hidden)", None),
    )
    assert changed(new, old)[1] == Difference("data.token", None, "(hidden)")


@pytest.mark.parametrize("url", ["https://CANARY@a.example", "postgres://me:CANARY@db/shop"])
def test_a_plan_hides_a_url_with_a_login_in_any_object(url):
    write({"a.yaml": MAP})
    (old,) = delivered("{manifests: [a.yaml]}")
    new = old | {"data": {"k": url, "plain": "ssh://git@a.example:22"}}
    assert changed(old, new) == (
        Difference("data.k", "(hidden)", "(hidden, changed)"),
        Difference("data.plain", None, "ssh://git@a.example:22"),
    )


def test_only_the_inline_objects_of_a_service_are_hidden():
    write({"b.yaml": MAP.replace("name: a", "name: b")})
    old = delivered(f"{{manifests: [{INLINE}, b.yaml], namespace: x}}")
    found = [changed(body, body | {"data": {"k": "w"}}) for body in old]
    assert found == [
        (Difference("data.k", "(hidden)", "(hidden, changed)"),),
        (Difference("data.k", "v", "w"),),
    ]


def test_an_earlier_releases_rendering_keeps_its_digest_and_is_hidden_too():
    now = rendered(f"{{manifests: [{INLINE}]}}")
    earlier = Rendering.decode(json.dumps({"objects": now.objects, "chart": ""}).encode())
    assert earlier.digest == now.digest
    (body,) = RenderedService("a", Service.model_construct(manifests=[{}]), earlier).objects
    assert changed(now.objects[0], body) == ()
    assert changed(body, body | {"data": {}}) == (Difference("data.k", "(hidden)", None),)


def test_a_secret_is_hidden_within_longer_base64():
    (body,) = delivered(f"{{manifests: [{INLINE}]}}")
    encoded = base64.b64encode(b"user:CANARY-1").decode()
    assert without_secrets(f"ConfigMap a: bad {encoded}", [body]) == "ConfigMap a: bad (hidden)"
