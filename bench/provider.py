"""How fast the provider starts, and how fast Terraform plans a cluster that has not changed."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.figures import ratio, seconds
from kubewright.provider.protocol.server import COOKIE
from tests.e2e.terraform import Module, cluster, configure_mirrors
from tests.e2e.users import User, user_at

RUNS = 15
_LOCAL_FILE = 'resource "local_file" "one" {\n  filename = "one"\n  content = "one"\n}\n'


def measure() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as home, user_at(Path(home)) as user:
        configure_mirrors(user)
        ours = Module(user, "terraform").write({"demo": cluster()})
        theirs = Module(user, "terraform", "baseline")
        (theirs.directory / "main.tf").write_text(_LOCAL_FILE)
        theirs.run("init")
        for module in (ours, theirs):
            module.apply()
        handshakes, imports, plans, baseline = ([] for _ in range(4))
        for _ in range(RUNS):
            handshakes.append(_handshake(user))
            imports.append(seconds(partial(user.run, sys.executable, "-c", "import grpc")))
            plans.append(seconds(ours.assert_plan_is_empty))
            baseline.append(seconds(theirs.assert_plan_is_empty))
    yield ratio("Provider's handshake", handshakes, "a process that imports grpc", imports, 1.5)
    yield ratio("terraform plan with no change", plans, "that of one local_file", baseline, 2.5)


def _handshake(user: User) -> float:
    (shim,) = user.home.glob("mirror/terraform.local/kubewright/kubewright/*/*/*")
    environment = user.environment | {"TF_PLUGIN_MAGIC_COOKIE": COOKIE, "TMPDIR": str(user.home)}
    started = time.monotonic()
    with subprocess.Popen([shim], env=environment, stdout=subprocess.PIPE) as process:
        line, took = process.stdout.readline(), time.monotonic() - started
        process.kill()
    assert line.startswith(b"1|6|unix|")
    return took
