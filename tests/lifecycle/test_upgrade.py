from kubewright.lifecycle.self_managed.version_skew import removed_in

METRICS = """\
# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="a.k8s.io",removed_release="1.34",resource="things",subresource="",version="v1beta1"} 1
apiserver_requested_deprecated_apis{group="a.k8s.io",removed_release="1.34",resource="things",subresource="status",version="v1beta1"} 1
apiserver_requested_deprecated_apis{group="b.k8s.io",removed_release="1.100",resource="later",subresource="",version="v1beta1"} 1
"""  # noqa: E501


def test_only_what_the_target_removes_is_reported_and_only_once():
    (warning,) = removed_in([METRICS, METRICS], "1.34.3")
    assert "things in a.k8s.io/v1beta1, which Kubernetes 1.34 removes" in warning
    assert removed_in([METRICS], "1.33.4") == []
