"""The settings that a cloud adds to the configuration of its machines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubewright.node.config.containerd import ContainerdConfig


@dataclass(frozen=True)
class CloudSettings:
    # Where nodes find the API, and every other name under which clients reach it.
    api_host: str
    api_names: Sequence[str]
    versions: Mapping[str, str]
    containerd: ContainerdConfig
    # Settings by component. The user's spec overrides them.
    flags: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    templates: Mapping[str, Sequence[str]] = field(default_factory=dict)
    kubelet_config: Mapping[str, Any] = field(default_factory=dict)
    kubelet_needs: Sequence[str] = ()
    # For an etcd cluster with a disk of its own, where that is mounted.
    etcd_disks: Mapping[str, str] = field(default_factory=dict)
    # The cloud's NTP server, if it has one.
    time_server: str = ""
    # The API server's health check that the kubelet waits for.
    kubelet_awaits: str = "/readyz"
    taints_control_plane: bool = True
    # Whether a machine may have addresses beside the cluster's, where nothing is to listen.
    has_other_addresses: bool = False
