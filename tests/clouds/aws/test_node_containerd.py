"""config.toml, as the real containerd reads it."""

import subprocess
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubewright.node.config.containerd import toml_string
from kubewright.node.host.containerd_settings import takes_string, toml_value
from tests.boot.image import from_debian
from tests.clouds.aws.nodes import files, node, refusal

OLD = 'plugins."io.containerd.grpc.v1.cri"'
IMAGES = 'plugins."io.containerd.cri.v1.images"'
RUNTIME = 'plugins."io.containerd.cri.v1.runtime"'


def config_toml(additions, **cluster):
    config = node(containerd={"configAdditions": additions}, **cluster)
    return files(config)["/etc/containerd/config.toml"]


def flat(table, prefix=""):
    found = {}
    for name, value in table.items():
        key = prefix + (f'"{name}"' if "." in name else name)
        found |= flat(value, f"{key}.") if isinstance(value, dict) else {key: value}
    return found


@pytest.fixture
def dump(tmp_path):
    def run(text, *, warns=False):
        (tmp_path / "config.toml").write_text(text)
        command = [from_debian()["containerd"], "-c", tmp_path / "config.toml", "config", "dump"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert warns or done.stderr == ""
        return flat(tomllib.loads(done.stdout))

    return run


@pytest.mark.binaries
@pytest.mark.parametrize(("runtime", "images"), [(RUNTIME, IMAGES), (OLD, OLD), (OLD, IMAGES)])
def test_additions_of_either_version_keep_the_other_settings(dump, runtime, images):
    additions = {
        f"{runtime}.containerd.runtimes.kata.runtime_type": "io.containerd.kata.v2",
        f'{images}.registry.configs."a.example".auth.username': "me",
    }
    read = dump(config_toml(additions, networking={"kubenet": {}}))
    desired = {
        f"{RUNTIME}.containerd.runtimes.kata.runtime_type": "io.containerd.kata.v2",
        f"{RUNTIME}.containerd.runtimes.runc.options.SystemdCgroup": True,
        f"{RUNTIME}.cni.conf_template": "/etc/containerd/kubenet.template",
        f'{IMAGES}.registry.configs."a.example".auth.username': "me",
        f"{IMAGES}.registry.config_path": "/etc/containerd/certs.d",
        f"{IMAGES}.pinned_images.sandbox": "registry.k8s.io/pause:3.10.1",
    }
    assert {key: read.get(key) for key in desired} == desired


@pytest.mark.binaries
def test_version_2_keys_move_as_containerd_itself_moves_them(dump):
    values = {
        "sandbox_image": '"a.example/pause:1"',
        "max_concurrent_downloads": "7",
        "image_pull_progress_timeout": '"9m"',
        "image_pull_with_sync_fs": "true",
        "stats_collect_period": "3",
        "image_decryption.key_model": '"other"',
        "registry.config_path": '"/srv/hosts"',
        "containerd.snapshotter": '"native"',
        "containerd.discard_unpacked_layers": "true",
        "containerd.disable_snapshot_annotations": "false",
        "containerd.default_runtime_name": '"other"',
        "containerd.runtimes.runc.sandbox_mode": '"shim"',
        "containerd.runtimes.runc.options.SystemdCgroup": "true",
        "cni.max_conf_num": "2",
        "enable_selinux": "true",
        "disable_tcp_service": "false",
        "stream_server_address": '"192.0.2.1"',
        "stream_server_port": '"10010"',
        "stream_idle_timeout": '"1h"',
        "enable_tls_streaming": "true",
        "x509_key_pair_streaming.tls_cert_file": '"/srv/a"',
    }
    old = "version = 2\n" + "".join(f"{OLD}.{key} = {value}\n" for key, value in values.items())
    ours = config_toml({f"{OLD}.{key}": value.strip('"') for key, value in values.items()})
    assert dump(ours) == dump(old, warns=True)


@pytest.mark.binaries
def test_values_get_the_types_that_containerd_wants(dump):
    password = f'{IMAGES}.registry.configs."a.example".auth.password'
    cases = {
        'plugins."io.containerd.gc.v1.scheduler".pause_threshold': (0.05, 0.05),
        'plugins."io.containerd.gc.v1.scheduler".schedule_delay': ("0", "0s"),
        f"{RUNTIME}.cdi_spec_dirs": ("['x',\t\"y\"]", ["x", "y"]),
        f"{RUNTIME}.max_container_log_line_size": (-1, -1),
        f"{RUNTIME}.enable_selinux": (True, True),
        f"{RUNTIME}.unset_seccomp_profile": ("[::1]\x7f\nroot = 'é\"'",) * 2,
        f"{OLD}.stream_server_port": ("10010", "10010"),
        password: ("123456", "123456"),
        "metrics.address": ("[::]:1338", "[::]:1338"),
    }
    read = dump(config_toml({key: written for key, (written, _) in cases.items()}))
    assert {key: read[key] for key in cases} == {key: value for key, (_, value) in cases.items()}


@pytest.mark.binaries
def test_only_settings_that_are_strings_are_forced_to_be(dump):
    forced = {k: v for k, v in dump("version = 3").items() if takes_string(tuple(k.split(".")))}
    assert len(forced) > 10
    assert {key: value for key, value in forced.items() if not isinstance(value, str)} == {}


@pytest.mark.binaries
def test_inline_mirrors_replace_the_hosts_directory(dump):
    endpoint = 'registry.mirrors."docker.io".endpoint'
    read = dump(config_toml({f"{OLD}.{endpoint}": '["https://a.example"]'}))
    assert read[f"{IMAGES}.{endpoint}"] == ["https://a.example"]
    assert read[f"{IMAGES}.registry.config_path"] == ""


@given(st.text(), st.text() | st.text("[]1.,'\"#=a \t\r\n"))
@pytest.mark.slow
def test_any_key_and_value_make_one_setting(name, text):
    assert list(tomllib.loads(f"{toml_string(name)} = {toml_value((name,), text)}\n")) == [name]


@pytest.mark.parametrize(
    ("additions", "message"),
    [
        ({f"{OLD}.registry": "a"}, "is a table"),
        ({"version.minor": "1"}, "lies below a setting"),
        ({"debug": "a", "debug.level": "b"}, "same part of config.toml as debug"),
        ({"debug.level": "a", 'debug."level"': "b"}, "same part"),
        ({f"{OLD}.enable_selinux": "true", f"{RUNTIME}.enable_selinux": "false"}, "same part"),
        ({f"{IMAGES}.registry.mirrors.a.endpoint": "[]"}, "beside registryMirrors"),
        ({"imports": "[/etc/a.toml]"}, "starts like a TOML array"),
    ],
)
def test_additions_that_containerd_cannot_read_are_refused(additions, message):
    mirrors = {"docker.io": ["https://a.example"]}
    problem = refusal(containerd={"configAdditions": additions, "registryMirrors": mirrors})
    assert message in problem.message
    assert problem.path[-1] in additions
