"""Settings with which a component would not start are refused before anything is written."""

import json

import pytest

from kubewright.clouds.aws.cloud import AwsCloud
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.lifecycle.stored import records
from kubewright.lifecycle.use_cases.upgrade import plan_upgrade
from kubewright.node.config.machine import ETC
from kubewright.spec.model.components import PROGRAMS
from kubewright.spec.validation.startup import facts
from kubewright.store.state import open_state
from tests.clouds.aws.account import APPLY, NAME, assert_settled, counts, write
from tests.node.machines import content, daemon

pytestmark = pytest.mark.slow

GATE = {"featureGates": {"SizeMemoryBackedVolumes": "true"}}


def context(aws):
    return Context(open_state(aws.environment["KUBEWRIGHT_STATE"]))


def refusal(kw, command):
    result = kw.run(command)
    assert result.code == 1, result.out
    return " ".join(result.err.split())


def test_a_removed_gate_and_plugin_are_refused_together_and_nothing_is_made(aws, kw):
    before = counts(aws)
    write(
        {
            "kubernetesVersion": "1.34",
            "kubelet": {"featureGates": {"ExpandPersistentVolumes": "true"}},
            "kubeAPIServer": {"enableAdmissionPlugins": ["PodSecurityPolicy"]},
        }
    )
    for command in ("apply -f c.yaml", APPLY, "create -f c.yaml"):
        error = refusal(kw, command)
        assert "1.34 has no feature gate ExpandPersistentVolumes" in error
        assert "1.34 has no admission plugin PodSecurityPolicy" in error
    assert counts(aws) == before


def test_an_upgrade_that_removes_a_gate_is_refused_until_the_gate_goes(aws, kw):
    write({"kubernetesVersion": "1.34"}, nodes={"kubelet": GATE})
    kw(APPLY)
    for command in (
        f"upgrade cluster {NAME}",
        f"upgrade cluster {NAME} --yes",
        f"edit cluster {NAME} --set spec.kubernetesVersion=1.35",
    ):
        error = refusal(kw, command)
        assert "InstanceGroup nodes: spec.kubelet.featureGates.SizeMemoryBackedVolumes" in error
        assert "removed it in 1.35" in error
    assert_settled(kw, f"update cluster {NAME}")
    kw(f"edit ig nodes --name {NAME} --unset spec.kubelet")
    assert "1.35" in kw(f"upgrade cluster {NAME} --yes")


def test_a_stored_spec_that_cannot_start_is_read_and_deleted_but_not_rolled(aws, kw, monkeypatch):
    write({"kubernetesVersion": "1.35", "kubelet": GATE}, spare={})
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(records, "startup_problems", lambda *_: [])
        kw(APPLY)
    assert "SizeMemoryBackedVolumes" in kw(f"get cluster {NAME} -o yaml")
    assert "nodes" in kw(f"get instances --name {NAME}")
    before = counts(aws)
    for command in (
        f"update cluster {NAME} --yes",
        f"rolling-update cluster {NAME} --force --cloudonly --yes",
        f"rotate ca --name {NAME} --yes",
        f"backup restore any --name {NAME}",
        f"backup restore any --name {NAME} --yes",
    ):
        assert "has no feature gate SizeMemoryBackedVolumes" in refusal(kw, command)
    assert counts(aws) == before
    assert "spare" in kw(f"delete ig spare --name {NAME}")
    kw(f"edit cluster {NAME} --unset spec.kubelet")
    kw(f"delete cluster {NAME} --yes")
    assert counts(aws)["Instances"] == 0


def test_upgrade_moves_etcd_up_by_one_minor_and_never_down(aws, kw, monkeypatch):
    write()
    kw(APPLY)
    newest = AwsCloud.newest_versions

    def upgrade_with(etcd):
        monkeypatch.setattr(
            AwsCloud,
            "newest_versions",
            staticmethod(lambda *given: newest(*given) | {"etcd": etcd}),
        )
        plan = plan_upgrade(context(aws), NAME, None)
        moved = [each.new for change in plan.changes for each in change.differences]
        return moved, " ".join(plan.warnings)

    for lower in ("3.5.21", "3.6.2"):
        moved, warning = upgrade_with(lower)
        assert (moved, "never downgraded" in warning) == ([], True)
    moved, warning = upgrade_with("3.8.0")
    assert (moved, "Bring every member to 3.7 first" in warning) == ([], True)
    assert "Warning: etcd stays at" in kw.run(f"upgrade cluster {NAME}").err
    assert upgrade_with("3.6.99") == (["3.6.99"], "")
    assert upgrade_with("3.7.1") == (["3.7.1"], "")
    # The machines still run 3.6, because nothing has rolled them.
    kw(f"upgrade cluster {NAME} --yes")
    kw(APPLY)
    moved, warning = upgrade_with("3.8.0")
    assert (moved, "Bring every member to 3.7 first" in warning) == ([], True)


@pytest.mark.parametrize("networking", ["cilium", "amazonvpc"])
def test_every_flag_and_field_that_is_written_exists_in_every_version(aws, kw, networking):
    write(
        {
            "kubernetesVersion": "1.34",
            "networking": {networking: {}},
            "iam": {"allowContainerRegistry": True},
            "masterKubelet": {"shutdownGracePeriod": "0s"},
        },
        nodes={"kubelet": {"featureGates": {"GracefulNodeShutdown": "false"}}},
    )
    kw(APPLY)
    configs = SelfManagedCluster.applied(context(aws), NAME).fleet.configs
    assert "shutdownGracePeriod" not in content(configs["nodes"], f"{ETC}/kubelet.json")
    control_plane = configs["main"]
    kubelet = json.loads(content(control_plane, f"{ETC}/kubelet.json"))
    assert kubelet["shutdownGracePeriod"] == kubelet["shutdownGracePeriodCriticalPods"] == "0s"
    for release in facts.minors():
        assert set(kubelet) - {"apiVersion", "kind"} <= set(facts.known("kubelet-config", release))
        for binary in PROGRAMS:
            rendered = daemon(control_plane, binary)
            written = {each[2:].split("=")[0] for each in rendered.command[1:] + rendered.templates}
            assert written - set(facts.known(f"{binary}-flag", release)) == set(), binary
