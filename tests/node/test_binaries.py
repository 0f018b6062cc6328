"""Every setting that a manifest can make, put to the real programs of each supported version.

No program gets as far as starting: `--help` stops it once it has parsed its flags, and a kubelet
is stopped by one deliberate mistake once it has read its configuration.
"""

import json
import re
import subprocess
from typing import Literal, get_args, get_origin

import pytest
from pydantic import TypeAdapter, ValidationError

from kubewright.node.config.machine import ETC, fill
from kubewright.registry import descriptor_of
from kubewright.spec.model.components import PROGRAMS, all_flags
from kubewright.spec.model.components.kubelet import Kubelet
from kubewright.spec.model.section import bare, is_section
from tests.downloads import kubernetes_bin
from tests.node.machines import FACTS, content, daemon, machine

pytestmark = [
    pytest.mark.binaries,
    pytest.mark.parametrize("version", descriptor_of("local").kubernetes_versions),
]

# A field takes the first that it accepts. The most awkward come first, so that a field which
# allows more than its flag does is found out.
CANDIDATES = (
    {"AllBeta": "True"},
    {"cpu": "100m", "memory": "1Gi"},
    ["a,b", 'c"d'],
    ["InternalIP"],
    ["a=b"],
    "any text",
    "word",
    0.015,
    -(2**40),
    -1,
    2**31 - 1,
    100,
    "1h2.5m",
    "/srv/file",
    "[::1]:10249",
    "https://example.test",
    "Node,RBAC",
    "Webhook",
    "pods",
    "30000-31000",
    "memory.available<100Mi, nodefs.available<10%",
    "memory.available=1m, nodefs.available=1m",
    True,
    False,
    0,
)


def sample(info):
    kind = bare(info.annotation)
    if is_section(kind):
        return filled(kind)
    if get_origin(kind) is Literal:
        return get_args(kind)[-1]
    adapter = TypeAdapter(info.annotation)
    for candidate in CANDIDATES:
        try:
            return adapter.validate_python(candidate)
        except ValidationError:
            continue
    raise AssertionError(f"add a candidate for {info.alias}")


def filled(model):
    # The scheduler's config is a file, which tests/spec/startup_cases.py puts to it.
    fields = model.model_fields.items()
    return model(**{name: sample(info) for name, info in fields if name != "config"})


def run(version, binary, *arguments):
    command = [kubernetes_bin(version) / binary, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def assert_parses(version, binary, arguments):
    result = run(version, binary, *arguments, "--help")
    assert result.returncode == 0, result.stderr[-400:]
    return result.stdout


@pytest.mark.parametrize("binary", PROGRAMS)
def test_every_flag_is_known_and_takes_what_its_field_allows(version, binary):
    flags = filled(PROGRAMS[binary]).flags()
    assert set(flags) == {flag for owner, flag in all_flags() if owner == binary}
    usage = assert_parses(version, binary, [f"--{name}={value}" for name, value in flags.items()])
    # A flag that is parsed but no longer listed has stopped doing anything.
    assert set(flags) - set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", usage, re.MULTILINE)) == set()


@pytest.mark.parametrize("binary", PROGRAMS)
def test_a_rendered_command_parses_and_an_unknown_flag_would_not(version, binary):
    rendered = daemon(machine("control"), binary)
    arguments = rendered.command[1:] + [fill(flag, FACTS) for flag in rendered.templates]
    assert_parses(version, binary, arguments)
    assert run(version, binary, *arguments, "--no-such-flag=1", "--help").returncode != 0


def test_the_kubelet_knows_every_field_of_its_configuration(version, tmp_path):
    config = json.loads(content(machine("nodes"), f"{ETC}/kubelet.json"))
    config |= filled(Kubelet).config() | {"noSuchField": 1, "healthzPort": -1}
    (tmp_path / "kubelet.json").write_text(json.dumps(config))
    directories = (f"--{flag}={tmp_path}" for flag in ("root-dir", "cert-dir"))
    result = run(version, "kubelet", f"--config={tmp_path}/kubelet.json", *directories)
    assert "invalid configuration: healthzPort" in result.stderr
    assert set(re.findall(r'unknown field \\*"([\w.]+)', result.stderr)) == {"noSuchField"}
