"""Someone at a shell, with a home of their own, `kubewright` and `kubectl`."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import urllib3

from kubewright.clouds.local.images import BUSYBOX
from kubewright.clouds.local.isolation import remove_tree, subordinate_ids
from tests.downloads import id_mappers, kubernetes_bin
from tests.e2e import as_user

EXAMPLES = Path(__file__).parents[2] / "examples"
# False under `make test` as an ordinary user, who is then root of one id only.
REALLY_ROOT = os.geteuid() == 0 and bool(subordinate_ids())


class User:
    def __init__(self, home, *, ordinary=False, subordinate=False):
        self.home = home
        self.prefix = []
        directories = [Path(sys.executable).parent, kubernetes_bin("1.34.3"), "/usr/local/sbin"]
        self.environment = {
            "HOME": str(home),
            "PATH": ":".join(map(str, [*directories, "/usr/local/bin", "/usr/bin", "/bin"])),
            "KUBEWRIGHT_CACHE": os.environ["KUBEWRIGHT_CACHE"],
            # The benchmark leaves it at Go's default, as users do.
            "GOGC": os.environ.get("GOGC", "100"),
        }
        if ordinary and REALLY_ROOT:
            os.chown(home, as_user.USER, as_user.USER)
            mappers = [id_mappers()] if subordinate else []
            self.prefix = [sys.executable, as_user.__file__, home, *mappers, "--"]

    def start(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [str(part) for part in (*self.prefix, *command)]
        return subprocess.Popen(command, env=self.environment, cwd=self.home, text=True, **pipes)

    def run(self, *command, stdin="", code=0):
        with self.start(*command) as process:
            try:
                output, errors = process.communicate(stdin, timeout=700)
            except subprocess.TimeoutExpired as late:
                late.add_note((late.stderr or b"").decode())
                raise
            finally:
                process.kill()
        assert code in (None, process.returncode), f"{command}\n{output}\n{errors}"
        assert "Traceback" not in errors, errors
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def kubewright(self, *arguments, **options):
        return self.run("kubewright", *arguments, **options)

    def kill_at(self, last_words, *arguments):
        """Run a command until its progress has these words."""
        with self.start("kubewright", "-v", "1", *arguments) as process:
            said = []
            assert any(said.append(line) or last_words in line for line in process.stderr), said
            process.kill()

    def kill_family(self, process):
        """The process and its children, as when a CI job is cancelled."""
        tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
        children = [int(pid) for task in tasks for pid in task.read_text().split()]
        process.kill()
        for pid in children:
            os.kill(pid, signal.SIGKILL)

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options).stdout

    def get(self, *arguments):
        found = json.loads(self.kubectl("get", *arguments, "-o", "json"))
        return found.get("items", found)

    def create(self, *objects):
        everything = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "-f", "-", stdin=json.dumps(everything))

    def await_ready(self, *pods):
        self.kubectl("wait", "--for=condition=Ready", "--timeout=120s", *(f"pod/{p}" for p in pods))

    def shell(self, pod, script, **options):
        return self.kubectl("exec", pod, "--", "sh", "-c", script, **options)

    def nodes(self, *selector):
        return [node["metadata"]["name"] for node in self.get("nodes", *selector)]

    def assert_plan_is_empty(self, name, warnings=()):
        done = self.kubewright("update", "cluster", name, "--detailed-exitcode", "-o", "json")
        empty = {"cluster": name, "changes": [], "warnings": list(warnings), "unobserved": ""}
        assert json.loads(done.stdout) == empty

    def directories(self):
        return sorted(self.home.glob(".local/share/kubewright/clusters/*"))

    def processes(self):
        """The ids of each supervisor, then of all below them."""
        parents = {}
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                state, parent = (process / "stat").read_text().rpartition(")")[2].split()[:2]
                if state == "Z":
                    continue
                parents[int(process.name)] = int(parent)
                if (process / "cwd").readlink().is_relative_to(self.home):
                    found += [int(process.name)] * (b".supervisor" in command_line(process.name))
        for pid in found:
            found += [child for child in parents if parents[child] == pid and child not in found]
        return found

    def cut_power(self):
        for pid in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: not self.processes())


def command_line(pid):
    return Path(f"/proc/{pid}/cmdline").read_bytes()


@contextmanager
def user_at(home, **kind):
    """Whatever happens in the test, no cluster outlives it."""
    user = User(home, **kind)
    try:
        yield user
    finally:
        for directory in user.directories():
            user.kubewright("delete", "cluster", directory.name[:-9], "--yes", code=None)
        user.cut_power()
        for directory in user.directories():
            remove_tree(directory)


def eventually(check, timeout=120):
    """The first true result. A failed assertion counts as not yet."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(AssertionError, urllib3.exceptions.HTTPError):
            if result := check():
                return result
        time.sleep(0.3)
    result = check()
    assert result
    return result


def pod(name, script="sleep 9999", *, node=None, image=BUSYBOX, container=None, **spec):
    main = {"name": "main", "image": image, "command": ["sh", "-c", script], **(container or {})}
    placed = {"nodeName": node, "tolerations": [{"operator": "Exists"}]} if node else {}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"pod": name}},
        "spec": {"containers": [main], "terminationGracePeriodSeconds": 0, **placed, **spec},
    }


def manifest(name, control_planes=1, workers=1, *, cluster=None, group=None):
    def document(kind, name, spec):
        return {
            "apiVersion": "kubewright/v1",
            "kind": kind,
            "metadata": {"name": name},
            "spec": spec,
        }

    documents = [
        document("Cluster", name, {"cloudProvider": "local", **(cluster or {})}),
        document("InstanceGroup", "main", {"role": "ControlPlane", "minSize": control_planes}),
        document("InstanceGroup", "nodes", {"role": "Node", "minSize": workers, **(group or {})}),
    ]
    return "\n---\n".join(map(json.dumps, documents))
