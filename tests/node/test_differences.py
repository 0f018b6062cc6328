from dataclasses import replace

from kubewright.graph.plan import Difference
from kubewright.node.config.differences import config_differences
from tests.node.machines import PLATFORM, machine


def with_asset(content):
    return machine("nodes", f"fileAssets: [{{path: /srv/token, content: {content}}}]")


def test_the_same_spec_differs_in_nothing():
    assert config_differences(machine("control"), machine("control")) == []


def test_flags_labels_and_versions_are_shown_old_and_new():
    newer = replace(PLATFORM, versions={"kubernetes": "1.35.0"})
    old = machine("nodes", "kubelet: {maxPods: 5}", nodes="nodeLabels: {tier: web}")
    new = machine("nodes", "kubelet: {maxPods: 9, logLevel: 0}", platform=newer)
    assert config_differences(old, new) == [
        Difference("kubelet --max-pods", "5", "9"),
        Difference("kubelet --v", None, "0"),
        Difference("kubernetes version", "1.34.3", "1.35.0"),
        Difference("label tier", "web", None),
    ]


def test_an_asset_is_named_and_its_content_is_hidden():
    none, old, new = machine("nodes"), with_asset("old-secret"), with_asset("new-secret")
    shown = [config_differences(*pair) for pair in ((none, old), (old, new), (new, none))]
    assert shown == [
        [Difference("file /srv/token", None, "(hidden)")],
        [Difference("file /srv/token", "(hidden)", "(hidden, changed)")],
        [Difference("file /srv/token", "(hidden)", None)],
    ]


def test_a_new_name_for_the_api_is_shown():
    new = machine("control", "additionalSans: [public.example.test]")
    (found,) = config_differences(machine("control"), new)
    assert set(found.new) - set(found.old) == {"public.example.test"}
