"""A scheduler's configuration, the components' limits and `target.terraform`."""

import json
from pathlib import Path

import pytest

from kubewright.clouds.aws.machine_spec import VERSIONS, machine_config
from kubewright.node.host.machine_config import HOST_VERSIONS
from tests.clouds.aws.account import APPLY, NAME, assert_settled, write
from tests.clouds.aws.nodes import aws_manifest, files, model_context

PROFILES = [{"schedulerName": "packed"}]
SCHEDULER = f"""---
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: {json.dumps(PROFILES)}
"""
GENERATE = "apply -f c.yaml --target terraform --out infra --yes"


def control_plane_files(**cluster):
    versions = HOST_VERSIONS | VERSIONS | {"kubernetes": "1.34.3"}
    return files(machine_config(model_context(aws_manifest(cluster, {}), versions), "control"))


def test_the_schedulers_fields_win_over_its_config():
    config = {"profiles": PROFILES, "clientConnection": {"qps": 5, "burst": 6}}
    found = control_plane_files(kubeScheduler={"config": config, "kubeAPIQPS": 7})
    (written,) = (json.loads(text) for path, text in found.items() if "scheduler.json" in path)
    assert written["profiles"] == PROFILES
    assert (written["clientConnection"]["qps"], written["clientConnection"]["burst"]) == (7, 6)


def test_limits_become_a_drop_in():
    found = control_plane_files(kubeAPIServer={"cpuLimit": "1500m", "memoryLimit": "2Gi"})
    drop_in = found["/etc/systemd/system/kube-apiserver.service.d/limits.conf"]
    assert drop_in == "[Service]\nCPUQuota=150%\nMemoryMax=2147483648\n"


def write_with(further):
    write()
    Path("c.yaml").write_text(Path("c.yaml").read_text() + further)


@pytest.mark.slow
def test_a_scheduler_document_is_stored_in_the_cluster(aws, kw):
    write_with(SCHEDULER)
    kw(APPLY)
    stored = json.loads(kw(f"get cluster {NAME} -o json"))
    assert stored["spec"]["kubeScheduler"] == {"config": {"profiles": PROFILES}}
    assert_settled(kw)


@pytest.mark.parametrize(
    ("further", "words"),
    [
        (SCHEDULER * 2, "needs one Cluster beside it"),
        (SCHEDULER.replace("profiles", "profile"), "Did you mean profiles?"),
        (
            SCHEDULER + "clientConnection: {kubeconfig: /a}",
            "cannot have clientConnection.kubeconfig",
        ),
        (SCHEDULER + "parallelism: '8'", "Write a whole number, with no quotes."),
        (SCHEDULER.replace("schedulerName", "schedulername"), "Did you mean schedulerName?"),
    ],
)
def test_a_mistake_in_a_scheduler_document_is_refused(aws, kw, further, words):
    write_with(further)
    assert words in kw.refuses(APPLY)


@pytest.mark.slow
def test_the_providers_arguments_stay_text_and_an_edited_file_is_left(aws, kw):
    write({"target": {"terraform": {"providerExtraConfig": {"profile": 'a"${b}'}}}})
    kw(GENERATE)
    written = Path("infra/providers.tf").read_text()
    assert r'"a\"$${b}"' in written
    assert "lacks some of target.terraform" not in kw.run(GENERATE).err
    write({"target": {"terraform": {"providerExtraConfig": {"profile": "other"}}}})
    assert "lacks some of target.terraform" in kw.run(GENERATE).err
    assert Path("infra/providers.tf").read_text() == written
    write({"target": {"terraform": {"providerExtraConfig": {"secret_key": "s3cret"}}}})
    refusal = kw.refuses(GENERATE)
    assert "would write a credential" in refusal
    assert "s3cret" not in refusal
