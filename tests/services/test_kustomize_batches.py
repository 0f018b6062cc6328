"""Building a large service in batches gives what one run of the real kustomize gives."""

import json

import pytest

from kubewright.applier.documents import read_objects
from kubewright.errors import Invalid
from kubewright.events import ignore
from kubewright.services import kustomize, kustomize_batches
from kubewright.spec.model.services import Service

pytestmark = pytest.mark.binaries

RBAC = "rbac.authorization.k8s.io/v1"


def body(kind, name, version="v1", **fields):
    metadata = {"name": name, "namespace": "old"}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def objects():
    """Each object is far from those that refer to it."""
    numbers = range(6)
    yield from (body("ServiceAccount", f"a{n}") for n in numbers)
    yield from (body("ConfigMap", f"c{n}") for n in numbers)
    yield from (body("Service", f"s{n}") for n in numbers)
    for n in numbers:
        subjects = [{"kind": "ServiceAccount", "name": f"a{n}", "namespace": "old"}]
        yield body("RoleBinding", f"b{n}", RBAC, subjects=subjects)
        hook = {"name": "h", "clientConfig": {"service": {"name": f"s{n}", "namespace": "old"}}}
        version = "admissionregistration.k8s.io/v1"
        yield body("ValidatingWebhookConfiguration", f"w{n}", version, webhooks=[hook])
        volumes = [{"name": "v", "configMap": {"name": f"c{n}"}}]
        pod = {"containers": [{"name": "a", "image": "app"}], "volumes": volumes}
        yield body("Pod", f"p{n}", spec=pod)


def built(monkeypatch, size, patches):
    monkeypatch.setattr(kustomize_batches, "_SIZE", size)
    images = [{"name": "app", "newTag": "v2"}]
    service = Service.model_validate({"namespace": "new", "images": images, "patches": patches})
    texts = [each.patch.encode() for each in service.patches]
    found = read_objects(kustomize.build(list(objects()), service, texts, ignore))
    return sorted(json.dumps(each, sort_keys=True) for each in found)


def setting(path, value, **target):
    return {"patch": [{"op": "add", "path": path, "value": value}], "target": target}


@pytest.mark.parametrize(
    ("patches", "is_split"),
    [
        ([], True),
        ([setting("/data", {"a": "b"}, kind="ConfigMap")], True),
        ([{"patch": body("ConfigMap", f"c{n}", data={"a": "b"})} for n in (1, 5)], True),
        ([{"patch": body("Pod", "p3") | {"$patch": "delete"}}], True),
        ([setting("/metadata/name", "renamed", name="c2")], False),
        ([setting("/subjects/0/name", "a5", name="b0")], False),
    ],
)
def test_the_result_is_the_same(monkeypatch, patches, is_split):
    assert built(monkeypatch, 1000, patches) == built(monkeypatch, 4, patches)
    found = kustomize_batches.batches(list(objects()), [each["patch"] for each in patches])
    assert (len(found) > 1) == is_split


def test_a_patch_that_finds_no_object_is_still_refused(monkeypatch):
    with pytest.raises(Invalid, match="absent"):
        built(monkeypatch, 4, [{"patch": body("ConfigMap", "absent", data={})}])
