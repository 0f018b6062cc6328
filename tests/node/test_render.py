import json
from dataclasses import replace

import pytest

from kubewright.errors import InvalidInput
from kubewright.node.config.machine import ETC, MachineConfig
from tests.node.machines import PLATFORM, content, daemon, flags, machine

WORKER = {"containerd", "kubelet", "kube-proxy"}
CONTROL_PLANE = {
    "etcd",
    "etcd-upkeep",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
}


def authentication(settings="{}", more=""):
    config = machine("control", f"kubeAPIServer: {settings}\n{more}")
    return json.loads(content(config, flags(config, "kube-apiserver")["authentication-config"]))


def test_each_role_runs_its_own_daemons():
    assert {each.name for each in machine("nodes").daemons} == WORKER
    assert {each.name for each in machine("control").daemons} == WORKER | CONTROL_PLANE


@pytest.mark.parametrize(
    ("section", "binary", "flag", "value"),
    [
        ("kubeAPIServer: {auditLogMaxAge: 0}", "kube-apiserver", "audit-log-maxage", "0"),
        ("kubeAPIServer: {allowPrivileged: false}", "kube-apiserver", "allow-privileged", "false"),
        ("kubeControllerManager: {kubeAPIQPS: 7}", "kube-controller-manager", "kube-api-qps", "7"),
        ("kubeScheduler: {enableProfiling: true}", "kube-scheduler", "profiling", "true"),
        (
            "kubeScheduler: {leaderElection: {leaderElectRetryPeriod: 3s}}",
            "kube-scheduler",
            "leader-elect-retry-period",
            "3s",
        ),
        ("kubelet: {resolvConf: ''}", "kubelet", "resolv-conf", ""),
        ("kubeProxy: {proxyMode: nftables}", "kube-proxy", "proxy-mode", "nftables"),
    ],
)
def test_a_setting_reaches_its_program_once(section, binary, flag, value):
    command = daemon(machine("control", section), binary).command
    assert [each for each in command if each.startswith(f"--{flag}=")] == [f"--{flag}={value}"]


@pytest.mark.parametrize(
    ("section", "field"),
    [
        ("kubeControllerManager: {terminatedPodGCThreshold: 2147483648}", "terminatedPodGC"),
        ("kubeProxy: {metricsBindAddress: localhost}", "metricsBindAddress"),
        ("kubeProxy: {metricsBindAddress: '0.0.0.0:65536'}", "metricsBindAddress"),
        ("kubelet: {containerLogMaxFiles: 1}", "containerLogMaxFiles"),
        ("kubelet: {maxParallelImagePulls: 0}", "maxParallelImagePulls"),
        ("kubelet: {enforceNodeAllocatable: 'pods,kube-reserved'}", "enforceNodeAllocatable"),
    ],
)
def test_a_value_that_would_stop_its_program_is_refused_by_the_spec(section, field):
    with pytest.raises(InvalidInput, match=field):
        machine("control", section)


@pytest.mark.parametrize("address", ["0.0.0.0", "0.0.0.0:10249", "::", "[::1]:10249"])
def test_kube_proxy_serves_metrics_at_an_address_with_or_without_a_port(address):
    config = machine("nodes", f"kubeProxy: {{metricsBindAddress: '{address}'}}")
    assert flags(config, "kube-proxy")["metrics-bind-address"] == address


def test_kubelet_settings_go_from_the_cluster_to_the_role_to_the_group():
    cluster = """kubelet: {maxPods: 1, logLevel: 1, eventBurst: 1, shutdownGracePeriod: 30s}
masterKubelet: {maxPods: 2, logLevel: 2}"""
    control = machine("control", cluster, control="kubelet: {maxPods: 3}")
    worker = machine("nodes", cluster, control="kubelet: {maxPods: 3}")
    names = ("max-pods", "v", "event-burst")
    assert [flags(control, "kubelet")[name] for name in names] == ["3", "2", "1"]
    assert [flags(worker, "kubelet")[name] for name in names] == ["1", "1", "1"]
    assert json.loads(content(worker, f"{ETC}/kubelet.json"))["shutdownGracePeriod"] == "30s"


def test_the_spec_overrides_the_cloud_and_feature_gates_add_up():
    cloud = {"kubelet": {"max-pods": "9", "v": "4", "feature-gates": "A=true,B=true"}}
    platform = replace(PLATFORM, flags=cloud)
    spec = "kubelet: {maxPods: 5, featureGates: {B: false, C: true}}"
    kubelet = flags(machine("nodes", spec, platform=platform), "kubelet")
    assert (kubelet["max-pods"], kubelet["v"]) == ("5", "4")
    assert kubelet["feature-gates"] == "A=true,B=false,C=true"


def test_kube_proxy_can_be_left_out_with_its_certificate():
    config = machine("nodes", "kubeProxy: {enabled: false}")
    assert "kube-proxy" not in [each.name for each in (*config.daemons, *config.certificates)]


def test_a_kubelet_gets_only_the_labels_that_it_may_set():
    labels = {"tier": "web", "node.kubernetes.io/a": "b", "node-role.kubernetes.io/gpu": ""}
    config = machine("nodes", nodes=f"nodeLabels: {json.dumps(labels)}")
    assert labels.items() <= config.labels.items()
    assert set(flags(config, "kubelet")["node-labels"].split(",")) == {
        "kubewright/instancegroup=nodes",
        "node.kubernetes.io/a=b",
        "tier=web",
    }


def test_nodes_register_with_their_taints():
    taints = "taints: ['a=b:NoSchedule', 'c:NoExecute']"
    worker, control = machine("nodes", nodes=taints), machine("control", control=taints)
    assert flags(worker, "kubelet")["register-with-taints"] == "a=b:NoSchedule,c:NoExecute"
    assert flags(control, "kubelet")["register-with-taints"] == (
        "node-role.kubernetes.io/control-plane:NoSchedule,a=b:NoSchedule,c:NoExecute"
    )
    assert "register-with-taints" not in flags(machine("nodes"), "kubelet")


@pytest.mark.parametrize(
    ("settings", "plugins"),
    [
        ("{}", "NodeRestriction"),
        ("{enableAdmissionPlugins: [A], appendAdmissionPlugins: [B]}", "A,B,NodeRestriction"),
        ("{disableAdmissionPlugins: [NodeRestriction]}", ""),
    ],
)
def test_nodes_are_restricted_unless_that_is_turned_off_by_name(settings, plugins):
    server = flags(machine("control", f"kubeAPIServer: {settings}"), "kube-apiserver")
    assert server["enable-admission-plugins"] == plugins
    assert server["authorization-mode"] == "Node,RBAC"


def test_anonymous_requests_reach_only_health_unless_the_spec_says_otherwise():
    health = [{"path": path} for path in ("/healthz", "/livez", "/readyz")]
    assert authentication()["anonymous"] == {"enabled": True, "conditions": health}
    assert authentication("{anonymousAuth: false}")["anonymous"] == {"enabled": False}
    assert authentication("{anonymousAuth: true}")["anonymous"] == {"enabled": True}


def test_the_oidc_fields_become_an_authenticator():
    settings = """{oidcIssuerURL: 'https://id.example.test', oidcClientID: app,
  oidcCAFile: /srv/ca.pem, oidcGroupsClaim: teams, oidcRequiredClaim: [org=a=b]}"""
    assert authentication(settings, "fileAssets: [{path: /srv/ca.pem, content: PEM}]")["jwt"] == [
        {
            "issuer": {
                "url": "https://id.example.test",
                "audiences": ["app"],
                "certificateAuthority": "PEM",
            },
            "claimMappings": {
                "username": {"claim": "sub", "prefix": "https://id.example.test#"},
                "groups": {"claim": "teams", "prefix": ""},
            },
            "claimValidationRules": [{"claim": "org", "requiredValue": "a=b"}],
        }
    ]


def test_the_users_issuer_signs_and_the_additional_ones_follow():
    spec = "kubeAPIServer: {serviceAccountIssuer: new, additionalServiceAccountIssuers: [a, old]}"
    command = daemon(machine("control", spec), "kube-apiserver").command
    issuers = [each.partition("=")[2] for each in command if "service-account-issuer=" in each]
    assert issuers == ["new", "a", "old"]


def test_a_machine_is_out_of_date_only_when_something_of_its_own_changed():
    worker = machine("nodes").digest
    assert machine("nodes", "kubeAPIServer: {logLevel: 4}", nodes="minSize: 9").digest == worker
    assert machine("nodes", control="nodeLabels: {a: b}").digest == worker
    assert machine("nodes", "kubelet: {maxPods: 9}").digest != worker
    assert machine("control", control="minSize: 3").digest == machine("control").digest


def test_the_order_of_a_map_changes_nothing():
    first, second = (
        machine("nodes", f"kubelet: {{featureGates: {pairs}}}", nodes=f"nodeLabels: {pairs}")
        for pairs in ("{a: true, b: false}", "{b: false, a: true}")
    )
    assert first.digest == second.digest


def test_a_configuration_survives_being_stored():
    config = machine("control", "fileAssets: [{path: /srv/a, content: Zoë}]")
    stored = MachineConfig.from_json(config.to_json())
    assert stored == config
    assert stored.digest == config.digest
