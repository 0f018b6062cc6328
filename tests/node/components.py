"""Starts one real Kubernetes component with the configuration of a local control-plane machine.

It runs in namespaces of its own, with no network and a read-only /proc/sys, until it logs that it
has started or exits.
"""

import base64
import re
import shlex
import subprocess
import tempfile
import threading
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from kubewright.clouds.local.machine_spec import machine_config
from kubewright.clouds.local.node_binaries import VERSIONS, machine_binaries, network_binaries
from kubewright.events import ignore
from kubewright.node.config.containerd import CONTAINERD_SOCKET
from kubewright.node.config.machine import CLIENT_PORTS, ETC, PKI, fill
from kubewright.node.credentials import credentials
from kubewright.pki.keyring import Keyring
from tests.node.machines import FACTS, daemon

STARTED = {
    "kube-apiserver": "readyz passes",
    "kube-controller-manager": "ttempting to acquire leader lease",
    "kube-scheduler": "ttempting to acquire leader lease",
    # Without an API server it can get no further than this, which follows its validation.
    "kube-proxy": "Wrote configuration",
    "kubelet": "Attempting to register node",
}
# The API server keeps running when it needs an API that is off, but it is never ready.
STUCK = "(Failed to watch|failed to update storage version).*could not find the requested"
ISOLATED = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child"]
SETUP = """\
set -e
{ip} link set lo up
mount -t proc proc /proc
mount --bind -o ro /proc/sys /proc/sys
for directory in /run /var/lib /var/log; do mount -t tmpfs tmpfs $directory; done
"""
CONTAINERD = """\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri".cni]
conf_dir = "/run/cni"
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
"""
_FACTS = FACTS | {"cgroups": "false"}


@cache
def _keyring():
    return Keyring.generate(datetime.now(UTC))


def start(version, binary, manifest):
    """Return whether the program started, and the end of its log."""
    versions = VERSIONS | {"kubernetes": version, "agent": "1"}
    config = machine_config(manifest, "control", versions)
    programs = machine_binaries(versions, ignore).by_name
    script = SETUP.format(ip=network_binaries(ignore)["ip"]) + _beside(binary, config, programs)
    if binary == "kube-apiserver":
        kubectl = f"{programs[binary].with_name('kubectl')} --kubeconfig {ETC}/kubelet.conf"
        script += (
            f"(until {kubectl} get --raw /readyz >/dev/null 2>&1; do sleep 2; done; "
            f"echo {STARTED[binary]}) &\n"
        )
    script += _command(binary, config, programs)
    if binary == "kube-proxy":
        script += " --write-config-to=/run/kube-proxy.yaml"
    with tempfile.TemporaryDirectory() as directory:
        _write_files(config, directory)
        return _run(script.replace(ETC, directory), STARTED[binary])


def _write_files(config, directory):
    files = credentials(config, _FACTS, _keyring(), datetime.now(UTC))
    files[f"{ETC}/containerd.toml"] = CONTAINERD
    for file in config.files:
        if file.path.startswith(ETC):
            encoded = file.is_base64
            files[file.path] = base64.b64decode(file.content).decode() if encoded else file.content
    for path, text in files.items():
        target = Path(path.replace(ETC, directory))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text.replace(ETC, directory))


def _command(binary, config, programs):
    rendered = daemon(config, binary)
    arguments = rendered.command[1:] + [fill(each, _FACTS) for each in rendered.templates]
    return shlex.join([str(programs[binary]), *arguments])


def _beside(binary, config, programs):
    """Return the shell lines that start what the program needs."""
    if binary == "kubelet":
        return (
            f"{programs['containerd']} --config {ETC}/containerd.toml >/dev/null 2>&1 &\n"
            f"until [ -S {CONTAINERD_SOCKET} ]; do sleep 0.1; done\n"
        )
    if binary == "kube-apiserver":
        url = f"https://127.0.0.1:{CLIENT_PORTS['main']}"
        return (
            f"{programs['etcd']} --data-dir /var/lib/etcd --listen-client-urls {url} "
            f"--advertise-client-urls {url} --cert-file {PKI}/etcd/server.crt "
            f"--key-file {PKI}/etcd/server.key >/dev/null 2>&1 &\n"
        )
    if binary == "kube-scheduler":
        # It checks its leader election only once it has listed what it watches.
        server = _command("kube-apiserver", config, programs)
        return _beside("kube-apiserver", config, programs) + f"{server} >/dev/null 2>&1 &\n"
    return ""


def _run(script, marker):
    with subprocess.Popen(
        [*ISOLATED, "sh", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        deadline = threading.Timer(120, process.kill)
        deadline.start()
        log = ""
        try:
            for line in process.stdout:
                log = (log + re.sub(r"(.{400}).*", r"\1", line))[-3000:]
                if marker in line:
                    return True, log
                if re.search(STUCK, line):
                    return False, log
            assert process.wait() > 0, f"it neither started nor exited with an error:\n{log}"
            return False, log
        finally:
            deadline.cancel()
            process.kill()
