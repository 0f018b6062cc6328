import json

import pytest

from kubewright.node.config.machine import ETC
from kubewright.registry import CLOUDS, descriptor_of
from kubewright.spec.loader import parse
from kubewright.spec.manifest import build
from kubewright.spec.model.components import all_flags
from kubewright.spec.model.components.controller_manager import KubeControllerManager
from kubewright.spec.model.components.kubelet import Kubelet
from kubewright.spec.model.kubelets import kubelet_settings
from kubewright.spec.validation.startup import facts, startup_problems
from kubewright.spec.versions import minor
from tests.node.machines import content, daemon, flags, machine
from tests.spec.samples import built, document, manifest
from tests.spec.startup_cases import ALL, CASES

ZONE = "subnets: [{name: a, zone: us-east-1a}]\n"


def found(text, version="1.34.3"):
    return startup_problems(built(text), version)


def places(text):
    return [(each.name, each.field) for each in found(text)]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_setting_is_refused_by_the_versions_that_reject_it(case):
    spec = case.manifest()
    problems = {each: startup_problems(spec, f"1.{each}.0") for each in ALL}
    assert [each for each in ALL if problems[each]] == list(case.refused_by)
    for each in filter(None, problems.values()):
        assert any(one.field.startswith(f"spec.{case.section}.{case.field}") for one in each)
        assert all(one.line == 7 and one.fix for one in each)


@pytest.mark.parametrize(
    ("gate", "version", "text"),
    [
        ("SizeMemoryBackedVolumes: true", "1.36.1", "Kubernetes removed it in 1.35"),
        ("PodCertificateRequest: true", "1.32.3", "until the cluster runs 1.34"),
        ("NodeSwop: true", "1.34.3", "The nearest name is NodeSwap"),
        ("NodeSwap: false", "1.34.3", "1.34 locks this feature gate to true"),
        ("DRADeviceTaintRules: true", "1.35.0", "depends on DRADeviceTaints, which is off"),
    ],
)
def test_a_gates_problem_says_why(gate, version, text):
    (problem,) = found(manifest(f"kubelet: {{featureGates: {{{gate}}}}}"), version)
    assert text in str(problem)


def test_a_kubelet_problem_is_reported_once_where_it_was_written():
    text = manifest(
        "kubelet: {featureGates: {A: true}}\nmasterKubelet: {imageGCHighThresholdPercent: 75}",
        nodes="kubelet: {featureGates: {B: true}, evictionSoft: memory.available<1Gi}",
    )
    assert sorted(places(text)) == [
        ("demo", "spec.kubelet.featureGates.A"),
        ("demo", "spec.masterKubelet.imageGCHighThresholdPercent"),
        ("nodes", "spec.kubelet.evictionSoft"),
        ("nodes", "spec.kubelet.featureGates.B"),
    ]


def test_a_groups_kubelet_settings_complete_the_clusters():
    shared, low = (
        f"kubelet: {{imageGC{end}ThresholdPercent: {n}}}" for end, n in (("High", 75), ("Low", 50))
    )
    assert found(manifest(shared, nodes=low, control=low)) == []
    assert places(manifest(shared, nodes=low)) == [
        ("demo", "spec.kubelet.imageGCHighThresholdPercent")
    ]


def test_without_groups_only_the_kubelets_gates_are_checked():
    kubelet = "kubelet: {imageGCHighThresholdPercent: 75, featureGates: {A: true}}"
    text = document("Cluster", "demo", "cloudProvider: local", kubelet)
    spec = build(parse(text.encode(), "c.yaml"), complete=False)
    assert [each.field for each in startup_problems(spec, "1.34.3")] == [
        "spec.kubelet.featureGates.A"
    ]


@pytest.mark.parametrize(
    ("settings", "cloud", "field"),
    [
        ("kubelet: {imageGCLowThresholdPercent: 90}", "aws", "imageGCLowThresholdPercent"),
        ("kubelet: {shutdownGracePeriodCriticalPods: 31s}", "aws", "CriticalPods"),
        ("kubelet: {featureGates: {KubeletInUserNamespace: false}}", "local", "InUserNamespace"),
        ("kubeControllerManager: {controllers: [-ttl]}", "local", "controllers"),
    ],
)
def test_settings_are_judged_with_the_clouds_defaults(settings, cloud, field):
    (problem,) = found(manifest(ZONE + settings, cloud=cloud))
    assert problem.field.endswith(field)


def test_a_disabled_kube_proxy_and_a_version_outside_the_table_are_not_checked():
    assert found(manifest("kubeProxy: {enabled: false, featureGates: {A: true}}")) == []
    assert found(manifest("kubelet: {featureGates: {A: true}}"), "1.20.0") == []


def test_a_flag_that_the_version_lacks_is_refused(monkeypatch):
    monkeypatch.delitem(facts.known("kubelet-flag", 36), "max-pods")
    text = manifest("kubelet: {maxPods: 5}")
    (problem,) = found(text, "1.36.5")
    assert (problem.field, found(text, "1.35.9")) == ("spec.kubelet.maxPods", [])
    assert "removed it in 1.36" in problem.fix


@pytest.mark.parametrize(
    ("settings", "period", "critical"),
    [
        ("", "30s", "10s"),
        ("kubelet: {shutdownGracePeriod: 0s}", "0s", "0s"),
        ("kubelet: {shutdownGracePeriod: 5s}", "5s", "0s"),
        ("kubelet: {shutdownGracePeriod: 1m}", "1m", "10s"),
        ("kubelet: {shutdownGracePeriodCriticalPods: 20s}", "30s", "20s"),
        ("kubelet: {featureGates: {GracefulNodeShutdown: false}}", None, None),
        ("networking: {amazonvpc: {}}", "0s", "0s"),
    ],
)
def test_graceful_shutdown_on_aws_follows_what_the_user_set(settings, period, critical):
    spec = built(text := manifest(ZONE + settings, cloud="aws"))
    config = kubelet_settings(spec.cluster, spec.groups["nodes"]).config()
    assert config.get("shutdownGracePeriod") == period
    assert config.get("shutdownGracePeriodCriticalPods") == critical
    assert found(text) == []


def test_fail_cgroup_v1_reaches_the_kubelet():
    config = machine("nodes", nodes="kubelet: {failCgroupV1: false}")
    assert json.loads(content(config, f"{ETC}/kubelet.json"))["failCgroupV1"] is False


def test_concurrent_service_syncs_is_accepted_and_not_passed():
    assert KubeControllerManager(concurrent_service_syncs=5).flags() == {}


def test_a_service_account_issuer_is_passed_once():
    settings = (
        "kubeAPIServer: {serviceAccountIssuer: a, additionalServiceAccountIssuers: [b, a, b]}"
    )
    command = daemon(machine("control", settings), "kube-apiserver").command
    issuers = [each.partition("=")[2] for each in command if "service-account-issuer" in each]
    assert issuers == ["a", "b"]


def test_an_entry_may_name_several_admission_plugins():
    settings = "kubeAPIServer: {enableAdmissionPlugins: ['A,B'], disableAdmissionPlugins: ['B,C']}"
    passed = flags(machine("control", settings), "kube-apiserver")
    assert passed["enable-admission-plugins"] == "A,NodeRestriction"
    assert passed["disable-admission-plugins"] == "B,C"


def test_the_table_covers_every_supported_version():
    supported = {
        minor(each) for cloud in CLOUDS for each in descriptor_of(cloud).kubernetes_versions
    }
    assert facts.minors() == sorted(supported) == list(ALL)


@pytest.mark.parametrize("release", ALL)
def test_every_flag_and_kubelet_field_that_a_manifest_can_set_exists(release):
    absent = [
        each for each in all_flags() if each[1] not in facts.known(f"{each[0]}-flag", release)
    ]
    assert absent == []
    config = Kubelet.model_construct(**dict.fromkeys(Kubelet.model_fields, "x")).config()
    nested = [f"{key}.{k}" for key, value in config.items() if value != "x" for k in value]
    assert {*config, *nested} <= set(facts.known("kubelet-config", release))
