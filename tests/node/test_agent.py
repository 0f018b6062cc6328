import base64
import json
import stat
import tomllib
from dataclasses import replace

import pytest

from kubewright.node.config.containerd import CRI, ContainerdConfig
from kubewright.node.config.machine import ETC
from kubewright.node.init.files import install_files
from tests.node.machines import FACTS, PLATFORM, daemon, machine

AWKWARD = "${name} $unknown $$ $( `a` \"b\" 'c' \\n {{d}} %s Zoë"


def assets(*entries):
    return f"fileAssets: {json.dumps(entries)}"


@pytest.fixture
def install(tmp_path):
    def installed(config):
        install_files(config, FACTS, tmp_path)
        return tmp_path

    return installed


@pytest.mark.parametrize("text", [AWKWARD, "", "a\r\nb\n\n", "  indented\n\ttab"])
def test_an_asset_is_installed_byte_for_byte(install, text):
    root = install(machine("nodes", assets({"path": "/srv/${name}/a", "content": text})))
    assert (root / "srv/${name}/a").read_bytes() == text.encode()


def test_a_binary_asset_is_decoded_and_gets_its_mode(install):
    data = bytes(range(256))
    encoded = base64.encodebytes(data).decode()
    binary = {"path": "/srv/a", "content": encoded, "isBase64": True, "mode": "0755"}
    root = install(machine("nodes", assets(binary, {"path": "/srv/b", "content": "b"})))
    assert (root / "srv/a").read_bytes() == data
    assert [stat.S_IMODE((root / "srv" / name).stat().st_mode) for name in "ab"] == [0o755, 0o440]


def test_assets_follow_roles_and_the_groups_win(install):
    shared = assets(
        {"path": "/srv/both", "content": "cluster"},
        {"path": "/srv/control", "content": "secret", "roles": ["ControlPlane"]},
        {"path": "/srv/worker", "content": "worker", "roles": ["Node"]},
    )
    root = install(machine("nodes", shared, nodes=assets({"path": "/srv/both", "content": "own"})))
    installed = {path.name: path.read_text() for path in (root / "srv").iterdir()}
    assert installed == {"both": "own", "worker": "worker"}


def test_an_asset_that_replaces_a_template_is_not_one(install):
    root = install(
        machine("nodes", assets({"path": "/etc/containerd/config.toml", "content": "$"}))
    )
    assert (root / "etc/containerd/config.toml").read_text() == "$"


def test_text_in_settings_stays_text(install):
    settings = {
        "oidcIssuerURL": "https://id.example.test",
        "oidcClientID": "${name}",
        "oidcUsernamePrefix": AWKWARD,
        "auditLogPath": AWKWARD,
    }
    config = machine("control", f"kubeAPIServer: {json.dumps(settings)}")
    (jwt,) = json.loads((install(config) / ETC[1:] / "authentication.json").read_text())["jwt"]
    assert jwt["issuer"]["audiences"] == ["${name}"]
    assert jwt["claimMappings"]["username"]["prefix"] == AWKWARD
    assert f"--audit-log-path={AWKWARD}" in daemon(config, "kube-apiserver").command


def test_mirrors_stay_text_and_in_order(install):
    mirrors = ["https://z.example.test/${name}", "https://a.example.test/]#[x"]
    spec = f"containerd: {{registryMirrors: {{registry.example.test: {json.dumps(mirrors)}}}}}"
    hosts = install(machine("nodes", spec)) / "etc/containerd/certs.d/registry.example.test"
    assert list(tomllib.loads((hosts / "hosts.toml").read_text())["host"]) == mirrors


def test_the_clouds_templates_get_the_machines_facts(install):
    settings = {("version",): "2", (*CRI, "owner"): '"${name}"'}
    platform = replace(PLATFORM, containerd=ContainerdConfig(settings, is_template=True))
    root = install(machine("nodes", platform=platform))
    plugins = tomllib.loads((root / "etc/containerd/config.toml").read_text())["plugins"]
    assert plugins["io.containerd.grpc.v1.cri"]["owner"] == FACTS["name"]


def test_installing_again_replaces_read_only_files_and_links(install):
    root = install(machine("nodes", assets({"path": "/srv/a", "content": "old", "mode": "0400"})))
    (root / "srv/b").symlink_to(root / "srv/a")
    install(machine("nodes", assets(*({"path": f"/srv/{n}", "content": n} for n in "ab"))))
    assert [(root / "srv" / name).read_text() for name in "ab"] == ["a", "b"]
