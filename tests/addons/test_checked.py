from dataclasses import replace

import pytest

from kubewright.addons.sources import SOURCES
from kubewright.clouds.aws.add_ons import catalog, nodes
from kubewright.clouds.aws.add_ons.sources import AWS_SOURCES
from kubewright.clouds.charts import newest_chart_versions, releases
from kubewright.registry import descriptor_of
from kubewright.spec.versions import minor
from tests.addons import cases
from tests.e2e.users import EXAMPLES
from tests.spec.samples import built, manifest


def test_every_pin_and_value_has_passed_the_check_on_the_real_charts():
    assert cases.unchecked() == [], "Run `make check-addons`: see docs/verification.md."
    assert set(cases.digests()) == {source.name for source in (*SOURCES, *AWS_SOURCES)}


@pytest.fixture
def uncached():
    cases.distinct.cache_clear()
    yield
    cases.distinct.cache_clear()


def test_a_new_pin_or_value_needs_a_new_check(uncached, monkeypatch):
    moved = [
        replace(source, version="99.0.0") if source.name == "external-dns" else source
        for source in AWS_SOURCES
    ]
    monkeypatch.setattr(catalog, "AWS_SOURCES", moved)
    monkeypatch.setattr(nodes, "API_PORT", "443")
    assert cases.unchecked() == ["aws-cloud-controller-manager", "external-dns"]


@pytest.mark.parametrize("kubernetes", descriptor_of("local").kubernetes_versions)
def test_the_local_cloud_installs_releases_that_the_check_has(kubernetes):
    names = ("certManager", "metricsServer", "snapshotController")
    desired = built(manifest("\n".join(f"{name}: {{enabled: true}}" for name in names)))
    versions = newest_chart_versions(desired, kubernetes) | {"kubernetes": kubernetes}
    (checked,) = (each for each in cases.VERSIONS if minor(each) == minor(kubernetes))
    found = releases(desired, versions)
    assert len(found) == len(names)
    for name, release in found.items():
        assert release in [case.release for case in cases.distinct(checked)[name]]


@pytest.mark.parametrize(
    "network", ["cilium: {enableEncryption: true}", "calico: {wireguardEnabled: true}"]
)
def test_the_ssh_cloud_installs_pod_networks_that_the_check_has(network):
    text = (EXAMPLES / "ssh.yaml").read_text()
    desired = built(text.replace("  ssh:", f"  networking: {{{network}}}\n  ssh:"))
    (kubernetes,) = (each for each in cases.VERSIONS if minor(each) == 34)
    versions = newest_chart_versions(desired, kubernetes) | {"kubernetes": kubernetes}
    found = releases(desired, versions)
    assert found
    for name, release in found.items():
        assert release in [case.release for case in cases.distinct(kubernetes)[name]]
