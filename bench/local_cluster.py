"""How fast examples/local.yaml is usable, how fast the commands answer, and our own memory."""

import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from bench.figures import limit, ratio, seconds
from kubewright.clouds.local.node_binaries import machine_binaries, newest_versions
from kubewright.events import ignore
from kubewright.node.probes import answers
from kubewright.pki.keyring import Keyring
from tests.e2e.users import EXAMPLES, User, command_line, user_at

RUNS = 5
BARE = "bare etcd and one API server ready"


def measure() -> Iterator[str]:
    ours, alone, again, bare, memory, plans, helps, credentials = ([] for _ in range(8))
    for _ in range(RUNS):
        bare.append(bare_start())
        with tempfile.TemporaryDirectory() as home, user_at(Path(home)) as user:
            alone.append(_timed(user, "apply", "-f", EXAMPLES / "dev.yaml", "--yes"))
            user.kubewright("stop", "cluster")
            again.append(_timed(user, "start", "cluster"))
        bare.append(bare_start())
        with tempfile.TemporaryDirectory() as home, user_at(Path(home)) as user:
            apply = ("apply", "-f", EXAMPLES / "local.yaml")
            ours.append(_timed(user, *apply, "--yes"))
            plans += [_timed(user, *apply, "--detailed-exitcode") for _ in range(3)]
            helps += [_timed(user, "--help") for _ in range(3)]
            plugin = user.kubectl("config", "view", "-o=jsonpath={..command} {..args[*]}")
            credentials += [seconds(partial(user.run, *plugin.split())) for _ in range(3)]
            memory.append(_own_megabytes(user) / len(user.nodes()))
    yield ratio("Three nodes usable", ours, BARE, bare, 2.4)
    yield ratio("One node usable", alone, BARE, bare, 2)
    yield ratio("start cluster", again, BARE, bare, 2)
    yield limit("Plan with no change", plans, 1)
    yield limit("--help", helps, 0.4)
    yield limit("credential", credentials, 0.4)
    yield limit("Own processes, resident, for each node", memory, 40, "MB")


def _timed(user: User, *arguments: object) -> float:
    return seconds(lambda: user.kubewright(*arguments))


def _own_megabytes(user: User) -> float:
    """The supervisor, the agents and the controllers, with shared pages counted in each."""
    own = [pid for pid in user.processes() if b"\0-m\0kubewright." in command_line(pid)]
    states = "".join(Path(f"/proc/{pid}/status").read_text() for pid in own)
    return sum(map(int, re.findall(r"VmRSS:\s+(\d+)", states))) * 1024 / 1e6


def bare_start() -> float:
    """With the fewest flags that work, and the API server started once etcd listens."""
    programs = machine_binaries(newest_versions({}) | {"kubernetes": "1.34.3"}, ignore).by_name
    with tempfile.TemporaryDirectory() as directory, ExitStack() as running:
        Path(directory, "key").write_text(Keyring.generate(datetime.now(UTC)).service_account_key)

        def start(binary: str, flags: str, ready: str) -> None:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen([programs[binary], *flags.split()], cwd=directory, **quiet)
            running.enter_context(process)
            running.callback(process.kill)
            while not answers(ready):
                assert process.poll() is None, f"{binary} exited"
                time.sleep(0.02)

        started = time.monotonic()
        start("etcd", "", "tcp:2379")
        start(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379 --cert-dir=. --authorization-mode=Node,RBAC "
            "--advertise-address=192.0.2.1 --service-cluster-ip-range=10.96.0.0/16 "
            "--service-account-issuer=bench --service-account-key-file=key "
            "--service-account-signing-key-file=key",
            "https://127.0.0.1:6443/readyz",
        )
        return time.monotonic() - started
