"""Write containerd's config.toml and registry mirrors, for every cloud."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from kubewright.node.config.machine import BIN, REGISTRY_HOSTS, Daemon, File
from kubewright.node.config.parts import Parts
from kubewright.spec.model.cluster import ClusterSpec

CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
ContainerdKey = tuple[str, ...]
CRI = ("plugins", "io.containerd.grpc.v1.cri")
"""The plugin that has every CRI setting in version 2 of config.toml."""


@dataclass(frozen=True)
class ContainerdConfig:
    """The content of config.toml."""

    settings: Mapping[ContainerdKey, str]
    """Each setting's value as TOML, by the path of its key."""
    is_template: bool = False
    """Whether values name the machine's facts. Such a file must hold no text of the user's."""

    def to_toml(self) -> str:
        # The text is in machines' digests, so each version of the format keeps its layout.
        if self.settings["version",] == "2":
            return "".join(self._as_tables())
        return "".join(
            f"{'.'.join(map(toml_string, key))} = {value}\n" for key, value in self.settings.items()
        )

    def _as_tables(self) -> Iterator[str]:
        for table, keys in groupby(self.settings, lambda key: key[:-1]):
            if table:
                parts = (toml_string(part) if "." in part else part for part in table)
                yield f"[{'.'.join(parts)}]\n"
            yield from (f"{key[-1]} = {self.settings[key]}\n" for key in keys)


def containerd(cluster: ClusterSpec, config: ContainerdConfig) -> Parts:
    """Return containerd's daemon and files."""
    spec = cluster.containerd
    text = spec.config_override or config.to_toml()
    files = [File("/etc/containerd/config.toml", text, is_template=config.is_template)]
    for registry, mirrors in sorted(spec.registry_mirrors.items()):
        hosts = "".join(
            f'[host.{json.dumps(url)}]\ncapabilities = ["pull", "resolve"]\n'
            for url in dict.fromkeys(mirrors)
        )
        directory = "_default" if registry == "*" else registry
        files.append(File(f"{REGISTRY_HOSTS}/{directory}/hosts.toml", hosts))
    command = [f"{BIN}/containerd", f"--log-level={spec.log_level or 'info'}"]
    return Parts(files, [Daemon("containerd", command)])


def toml_string(text: str) -> str:
    """Quote text as TOML does, which differs from JSON only in escaping DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
