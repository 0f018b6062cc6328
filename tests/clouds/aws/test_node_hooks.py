"""The units that hooks become. tests/boot/test_hooks.py runs them."""

import shutil
import subprocess

import pytest

from kubewright.node.host.hooks import image_reference
from kubewright.node.init.files import install_files
from kubewright.node.init.systemd import UNITS, unit
from tests.clouds.aws.nodes import files, node, refusal

DIGEST = "sha256:" + "0" * 64
ONCE = "Type=oneshot\nExecStart=/bin/true\n"
CONTAINER = {"execContainer": {"image": "busybox"}}


@pytest.mark.parametrize(
    ("written", "complete"),
    [
        ("busybox", "docker.io/library/busybox:latest"),
        ("busybox:1.36", "docker.io/library/busybox:1.36"),
        ("docker.io/busybox", "docker.io/library/busybox:latest"),
        ("index.docker.io/team/setup", "docker.io/team/setup:latest"),
        ("team/setup:1.6", "docker.io/team/setup:1.6"),
        ("localhost/setup", "localhost/setup:latest"),
        ("registry:5000/setup", "registry:5000/setup:latest"),
        (f"busybox@{DIGEST}", f"docker.io/library/busybox@{DIGEST}"),
        (f"a.example/b/c:1@{DIGEST}", f"a.example/b/c:1@{DIGEST}"),
    ],
)
def test_an_image_is_named_as_in_a_pod(written, complete):
    assert image_reference(written) == complete
    config = node(hooks=[{"name": "a", "execContainer": {"image": written}}])
    assert files(config)[f"{UNITS}/a.service"].count(f'"{complete}"') == 2


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_a_nodes_units(tmp_path):
    hooks = [
        CONTAINER | {"requires": ["docker.service"], "before": ["kubelet"]},
        {"name": "-x", "manifest": ONCE, "requires": ["containerd", "a@one"]},
        {"name": "a@.service", "manifest": ONCE},
        {"name": "v1.2", "manifest": ONCE, "requires": ["kubelet"], "before": ["kubelet"]},
    ]
    config = node(hooks=hooks, networking={"kubenet": {}})
    assert config.settings["hooks"] == ["-x.service", "hook-cluster-0.service", "v1.2.service"]
    facts = {"name": "i-1", "address": "192.0.2.1", "zone": "a"}
    install_files(config, facts, tmp_path)
    directory, names = tmp_path / UNITS[1:], config.settings["hooks"]
    for service in config.daemons:
        names.append(f"{service.name}.service")
        (directory / names[-1]).write_text(unit(service, facts))
    for path in (path for path in directory.rglob("*") if path.is_file()):
        path.chmod(0o644)
    done = subprocess.run(
        ["systemd-analyze", "verify", "--man=no", "--", *(directory / name for name in names)],
        capture_output=True,
        text=True,
    )
    # The node's binaries are not on this machine.
    assert [line for line in done.stderr.splitlines() if "is not executable" not in line] == []


def test_a_disabled_hook_turns_off_the_unit_of_its_name():
    off = [{"name": "a", "disabled": True}, {"name": "apt-daily.timer", "disabled": True}]
    config = node({"hooks": off}, hooks=[{"name": "a.service", "manifest": ONCE}])
    assert config.settings["hooks"] == []
    assert config.settings["disabledUnits"] == ["a.service", "apt-daily.timer"]
    assert f"{UNITS}/a.service" not in files(config)


@pytest.mark.parametrize(
    ("hook", "path", "message"),
    [
        ({"name": "é", "manifest": ONCE}, ("name",), "systemd accepts"),
        ({"name": "@a", "manifest": ONCE}, ("name",), "systemd accepts"),
        ({"name": "a.timer", "manifest": ONCE}, ("name",), "is not a service"),
        ({"before": ["é"], "manifest": ONCE}, ("before", 0), "systemd accepts"),
        ({"requires": ["a@.service"], "manifest": ONCE}, ("requires", 0), "is a template"),
        (CONTAINER | {"before": ["containerd"]}, ("before",), "names containerd"),
        ({"execContainer": {"image": "Busybox"}}, ("execContainer", "image"), "an image's name"),
        ({"execContainer": {"image": "https://a.example/b"}}, ("execContainer", "image"), "name"),
    ],
)
def test_a_hook_that_cannot_run_is_refused(hook, path, message):
    for problem in (refusal(hooks=[hook]), refusal({"hooks": [hook]})):
        assert problem.path == ("spec", "hooks", 0, *path)
        assert message in problem.message
