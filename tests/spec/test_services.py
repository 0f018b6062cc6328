import pytest

from kubewright.spec.assignments import set_field
from kubewright.spec.yaml.kubernetes import read_all
from tests.spec.samples import built, manifest, problems


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("no", False),
        ("True", True),
        ("'no'", "no"),
        ("0644", 420),
        ("0x1F", 31),
        ("1.30", 1.3),
        ("1e3", 1000),
        ("1e999", "1e999"),
        ("12:30", "12:30"),
        ("2027-01-31", "2027-01-31"),
        ("1.2.3", "1.2.3"),
    ],
)
def test_what_is_passed_on_is_read_as_helm_and_kubectl_read_it(written, value):
    found = built(manifest(f"services: {{a: {{helm: {{chart: c, values: {{k: {written}}}}}}}}}"))
    assert repr(found.cluster.services["a"].helm.values) == repr({"k": value})
    assert repr(read_all(f"k: {written}")) == repr([{"k": value}])


@pytest.mark.parametrize(
    ("services", "message"),
    [
        ("{a: {}}", "services.a: has no source"),
        ("{a: null}", "services.a: must be a map"),
        ("{A_b: {kustomize: x}}", "'A_b' is not a name"),
        ("{a: {kustomise: x}}", "Did you mean kustomize?"),
        ("{a: {kustomize: {path: x}}}", "go beside this field"),
        ("{a: {kustomize: x, manifests: []}}", "has both kustomize and manifests"),
        ("{a: {kustomize: x, patches: [{}]}}", "needs exactly one patch"),
        ("{a: {kustomize: x, timeout: 0}}", "no time to wait"),
        ("{a: {helm: {chart: c}, namespace: x}}", "Move it under helm."),
        ("{a: {helm: {chart: c, repository: 'https://x'}}}", "version: is required"),
        ("{a: {helm: {chart: c, version: 1}}}", "has no repository"),
        ("{a: {helm: {chart: c, values: values.yaml}}}", "Write the keys and values themselves"),
        ("{web: {kustomize: x}, b: {kustomize: x, dependsOn: [wep]}}", "is not a service"),
        ("{a: {kustomize: x, dependsOn: [b]}, b: {kustomize: x, dependsOn: [a]}}", "a -> b -> a"),
    ],
)
def test_a_faulty_service_gets_one_problem(services, message):
    (problem,) = problems(manifest(f"services: {services}"))
    assert message in str(problem)


def test_set_reaches_into_a_service():
    document = {"kind": "Cluster"}
    set_field(document, "spec.services.a.helm.values.web.replicas=3")
    assert document["spec"] == {"services": {"a": {"helm": {"values": {"web": {"replicas": 3}}}}}}
