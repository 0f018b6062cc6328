from dataclasses import replace

import pytest

from kubewright.addons.sources import SOURCES
from kubewright.clouds.aws.add_ons import catalog, nodes
from kubewright.clouds.aws.add_ons.sources import AWS_SOURCES
from tests.addons import cases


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
