"""The real components start with exactly those settings that the startup checks accept."""

import pytest

from kubewright.registry import descriptor_of
from kubewright.spec.validation.startup import facts, startup_problems
from kubewright.spec.versions import minor
from tests.node.components import start
from tests.spec.startup_cases import CASES, Case


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize("version", descriptor_of("local").kubernetes_versions)
def test_the_checks_agree_with_the_real_component(version, case):
    manifest = case.manifest()
    started, log = start(version, case.binary, manifest)
    assert started == (startup_problems(manifest, version) == []), log


@pytest.mark.parametrize("version", descriptor_of("local").kubernetes_versions)
def test_the_real_components_know_every_api_version_and_controller_in_the_table(version):
    apis = ", ".join(f"{each}: true" for each in facts.known("api", minor(version)))
    controllers = ", ".join(facts.known("controller", minor(version)))
    for case in (
        Case("kubeAPIServer", f"runtimeConfig: {{{apis}}}"),
        Case("kubeControllerManager", f"controllers: [{controllers}]"),
    ):
        started, log = start(version, case.binary, case.manifest())
        assert started, log
