"""The table of what each Kubernetes version takes, held to the real programs that run here."""

import re
import socket
import subprocess

import pytest
import urllib3

from kubewright.registry import descriptor_of
from kubewright.spec.model.components import PROGRAMS
from kubewright.spec.validation.startup import facts, startup_problems
from kubewright.spec.validation.startup.common import CIPHER_SUITES
from kubewright.spec.versions import minor
from tests.downloads import kubernetes_bin
from tests.node.components import start
from tests.spec.samples import built, manifest

pytestmark = pytest.mark.binaries
each_version = pytest.mark.parametrize("version", descriptor_of("local").kubernetes_versions)


def run(version, binary, *arguments):
    command = [kubernetes_bin(version) / binary, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def listed(usage, heading):
    return set(re.search(rf"{heading}: ([\w, -]+)", usage)[1].split(", "))


def scheduler_metrics(version):
    """The help leaves out gates that are GA or deprecated, but the metrics have them all."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--master=http://127.0.0.1:1 --bind-address=127.0.0.1 --secure-port={port}"
    command = [kubernetes_bin(version) / "kube-scheduler", *flags.split()]
    command.append("--authorization-always-allow-paths=/metrics")
    pool = urllib3.HTTPSConnectionPool("127.0.0.1", port, cert_reqs="CERT_NONE", timeout=60)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            retries = urllib3.Retry(240, backoff_factor=0.1, backoff_max=0.25)
            with pytest.warns(urllib3.exceptions.InsecureRequestWarning):
                return pool.request("GET", "/metrics", retries=retries).data.decode()
        finally:
            process.kill()


@each_version
def test_the_table_has_exactly_the_real_gates_with_their_stages_and_defaults(version):
    series = r'kubernetes_feature_enabled\{name="(\w+)",stage="(\w*)"\} (\d)'
    real = {
        name: f"{stage.lower() or 'ga'} {'on' if value == '1' else 'off'}"
        for name, stage, value in re.findall(series, scheduler_metrics(version))
        if name not in ("AllAlpha", "AllBeta")
    }
    table = facts.known("gate", minor(version))
    assert {name: cell.removesuffix(" locked") for name, cell in table.items()} == real


@each_version
@pytest.mark.parametrize("binary", PROGRAMS)
def test_every_component_knows_the_gates_and_locks_those_that_the_table_locks(version, binary):
    table = facts.known("gate", minor(version))
    flipped = ",".join(f"{name}={str('off' in cell).lower()}" for name, cell in table.items())
    errors = run(version, binary, f"--feature-gates={flipped}").stderr
    assert "unrecognized feature gate" not in errors
    locked = set(re.findall(r"cannot set feature gate (\w+) to \w+, feature is locked", errors))
    assert locked == {name for name, cell in table.items() if cell.endswith("locked")}


@each_version
@pytest.mark.parametrize("binary", PROGRAMS)
def test_every_flag_in_the_table_is_real(version, binary):
    usage = run(version, binary, "--help").stdout
    shown = set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", usage, re.MULTILINE))
    hidden = set(facts.known(f"{binary}-flag", minor(version))) - shown
    for flag in hidden:
        assert "unknown flag" not in run(version, binary, f"--{flag}=x", "--help").stderr


@each_version
def test_the_admission_plugins_cipher_suites_and_controllers_are_the_real_ones(version):
    usage = run(version, "kube-apiserver", "--help").stdout
    plugins = facts.known("admission-plugin", minor(version))
    assert set(plugins) == listed(usage, "list of admission plugins")
    assert set(CIPHER_SUITES) == listed(usage, "Preferred values") | listed(
        usage, "Insecure values"
    )
    usage = run(version, "kube-controller-manager", "--help").stdout
    # The others are aliases, which the help leaves out.
    names = {each for each in facts.known("controller", minor(version)) if "-controller" in each}
    assert names - {"resource-claim-controller"} == listed(usage, "All controllers")


@pytest.mark.parametrize(
    ("binary", "settings", "error"),
    [
        ("kubelet", "kubelet: {shutdownGracePeriod: 0s, failCgroupV1: false}", ""),
        ("kubelet", "kubelet: {evictionSoft: memory.available<1Gi}", "grace period must be"),
        (
            "kube-apiserver",
            "kubeAPIServer: {appendAdmissionPlugins: [PodSecurityPolicy]}",
            "unknown",
        ),
    ],
)
def test_a_real_component_starts_only_with_what_the_checks_accept(binary, settings, error):
    version, spec = descriptor_of("local").kubernetes_versions[-1], built(manifest(settings))
    started, log = start(version, binary, spec)
    assert started == (not error) == (startup_problems(spec, version) == []), log
    assert error in log
