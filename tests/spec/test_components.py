from collections import Counter

from kubewright.spec.model.components import all_flags
from kubewright.spec.model.components.api_server import KubeAPIServer
from kubewright.spec.model.components.controller_manager import KubeControllerManager
from kubewright.spec.model.components.kube_proxy import KubeProxy
from kubewright.spec.model.components.kubelet import Kubelet


def test_flags_are_spelled_as_the_programs_parse_them():
    server = KubeAPIServer(
        feature_gates={"B": True, "A": False},
        cors_allowed_origins=["//a$", "//b{1,2}$"],
        watch_cache=False,
        audit_log_max_age=0,
        audit_webhook_batch_throttle_qps=10,
        goaway_chance="0.001",
        api_audiences=[],
    )
    assert server.flags() == {
        "feature-gates": "A=false,B=true",
        "cors-allowed-origins": '//a$,"//b{1,2}$"',
        "watch-cache": "false",
        "audit-log-maxage": "0",
        "audit-webhook-batch-throttle-qps": "10",
        "goaway-chance": "0.001",
    }


def test_fields_without_a_flag_add_none():
    server = KubeAPIServer(anonymous_auth=False, oidc_client_id="a", append_admission_plugins=["A"])
    assert server.flags() == KubeProxy(enabled=False).flags() == {}


def test_leader_election_is_flattened():
    election = {"leaderElect": True, "leaderElectRenewDeadlineDuration": "5s"}
    assert KubeControllerManager(leader_election=election).flags() == {
        "leader-elect": "true",
        "leader-elect-renew-deadline": "5s",
    }


def test_kubelet_settings_without_a_flag_go_to_its_configuration():
    kubelet = Kubelet(
        max_pods=50, resolv_conf="", shutdown_grace_period="30s", memory_swap_behavior="NoSwap"
    )
    assert kubelet.flags() == {"max-pods": "50", "resolv-conf": ""}
    assert kubelet.config() == {
        "shutdownGracePeriod": "30s",
        "memorySwap": {"swapBehavior": "NoSwap"},
    }


def test_every_kubelet_field_reaches_the_kubelet():
    kubelet = Kubelet.model_construct(**dict.fromkeys(Kubelet.model_fields, "x"))
    assert len(kubelet.flags()) + len(kubelet.config()) == len(Kubelet.model_fields)


def test_an_overlay_replaces_what_it_sets_and_merges_maps():
    base = Kubelet(
        max_pods=50, log_level=2, kube_reserved={"cpu": 1, "pid": 9}, tls_cipher_suites=["a"]
    )
    top = Kubelet(max_pods=0, kube_reserved={"cpu": 2}, tls_cipher_suites=[], log_level=None)
    assert top.over(base).dump() == {
        "maxPods": 0,
        "logLevel": 2,
        "kubeReserved": {"cpu": "2", "pid": "9"},
        "tlsCipherSuites": [],
    }
    assert base.kube_reserved["cpu"] == "1"


def test_each_flag_is_listed_once():
    counts = Counter(all_flags())
    assert set(counts.values()) == {1}
    assert {("kubelet", "max-pods"), ("kube-scheduler", "leader-elect")} <= set(counts)
