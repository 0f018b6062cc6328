import json
import subprocess
import sys

import pytest

from kubewright.clouds.local.runtime import runc_shim

PROCESS = {"args": ["sh"], "user": {"uid": 1000, "gid": 1000, "additionalGids": [5]}}
AS_ROOT = {"args": ["sh"], "user": {"uid": 0, "gid": 0}}


def container(process, *options):
    return {"process": process, "mounts": [{"type": "devpts", "options": list(options)}]}


@pytest.mark.parametrize(
    ("arguments", "before", "after"),
    [
        (
            ["--root", "r", "create", "--bundle", ".", "id"],
            container(PROCESS, "nosuid", "gid=5", "mode=0620"),
            container(AS_ROOT, "nosuid", "mode=0620"),
        ),
        (["exec", "--process", "config.json", "an id"], PROCESS, AS_ROOT),
        (["kill", "id", "9"], PROCESS, PROCESS),
    ],
)
def test_runc_gets_its_arguments_and_no_id_but_root(tmp_path, arguments, before, after):
    (tmp_path / "config.json").write_text(json.dumps(before))
    runc = tmp_path / "runc"
    runc.write_text('#!/bin/sh\ncat config.json; echo; printf "%s\\n" "$@"; exit 3\n')
    runc.chmod(0o755)
    command = [sys.executable, "-m", runc_shim.__name__, runc_shim.ONE_ID, runc, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    config, *passed = done.stdout.splitlines()
    assert (json.loads(config), passed, done.returncode) == (after, arguments, 3)


def test_without_a_cgroup_a_container_keeps_its_user_and_loses_its_limits(tmp_path):
    linux = {"cgroupsPath": "/kubepods/a", "resources": {"cpu": {"shares": 2}}, "namespaces": []}
    (tmp_path / "config.json").write_text(json.dumps({"process": PROCESS, "linux": linux}))
    shim = [sys.executable, "-m", runc_shim.__name__, runc_shim.NO_CGROUP, "/bin/true"]
    subprocess.run([*shim, "create", "--bundle", tmp_path], check=True)
    after = json.loads((tmp_path / "config.json").read_text())
    assert after == {"process": PROCESS, "linux": {"namespaces": []}}
