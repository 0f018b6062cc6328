"""Turn `containerd.configAdditions` into keys and values of version 3 of config.toml."""

from __future__ import annotations

import re
import tomllib

from kubewright.node.config.containerd import CRI, ContainerdKey, toml_string
from kubewright.spec.model.containerd import key_path
from kubewright.spec.model.values import INTEGER

IMAGES = ("plugins", "io.containerd.cri.v1.images")
RUNTIME = ("plugins", "io.containerd.cri.v1.runtime")

_STAYED = """disable_tcp_service enable_tls_streaming stream_idle_timeout stream_server_address
    stream_server_port x509_key_pair_streaming"""
_MOVED_TO_IMAGES = """image_decryption image_pull_progress_timeout image_pull_with_sync_fs
    max_concurrent_downloads registry stats_collect_period"""
_SNAPSHOT_SETTINGS = "disable_snapshot_annotations discard_unpacked_layers snapshotter"
_STRING_SETTINGS = re.compile(
    r"auth|identitytoken|password|username|stream_server_port|.*_(delay|duration|interval|timeout)"
)


def current_key(text: str) -> ContainerdKey:
    """Return the key's path, moved as `containerd config migrate` moves a version 2 key."""
    key = key_path(text)
    if key[: len(CRI)] != CRI:
        return key
    match key[len(CRI) :]:
        case ("sandbox_image",):
            return (*IMAGES, "pinned_images", "sandbox")
        case ("containerd", name) if name in _SNAPSHOT_SETTINGS.split():
            return (*IMAGES, name)
        case ("containerd", "runtimes", runtime, "sandbox_mode"):
            return (*RUNTIME, "containerd", "runtimes", runtime, "sandboxer")
        case (name, *rest) if name in _MOVED_TO_IMAGES.split():
            return (*IMAGES, name, *rest)
        case (name, *rest) if name not in _STAYED.split():
            return (*RUNTIME, name, *rest)
    return key


def overlap(one: ContainerdKey, other: ContainerdKey) -> bool:
    """Return whether the keys are equal or one is a table around the other, as TOML forbids."""
    return one[: len(other)] == other[: len(one)]


def takes_string(key: ContainerdKey) -> bool:
    """Return whether containerd wants a string here, even one that looks like a number."""
    return key[0] == "timeouts" or bool(_STRING_SETTINGS.fullmatch(key[-1]))


def toml_value(key: ContainerdKey, text: str) -> str:
    """Write a value as TOML. The spec holds it as text, as Terraform and `--set` give it."""
    is_typed = re.fullmatch(rf"true|false|{INTEGER}(\.[0-9]+)?", text) or is_array(text)
    return text.strip() if is_typed and not takes_string(key) else toml_string(text)


def is_array(text: str) -> bool:
    try:
        first, *others = tomllib.loads(f"value = {text}").values()
    except tomllib.TOMLDecodeError:
        return False
    return isinstance(first, list) and not others
