"""Check whether this machine can run local clusters, and name the fix where it cannot."""

from __future__ import annotations

import os
import pwd
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kubewright.binaries.distribution import on_path
from kubewright.clouds.local import isolation
from kubewright.clouds.local.runtime import cgroups
from kubewright.directories import data_directory
from kubewright.errors import KubewrightError

SETTINGS = Path("/proc/sys")
LINGERING = Path("/var/lib/systemd/linger")
NO_EGRESS = "Pods and image pulls cannot leave the cluster, because /dev/net/tun cannot be opened."
_ONE_ID = "every container runs as root"
_NO_CGROUP = "limits on memory and CPU are not enforced"
_LINGER = 'sudo loginctl enable-linger "$USER"'
# For mount_setattr.
_OLDEST_KERNEL = (5, 12)
_GIB = 2**30
_WATCHERS = 128
# Each setting, the value at which it forbids user namespaces, and one that allows them.
_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)


@dataclass(frozen=True)
class Finding:
    subject: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


def findings() -> list[Finding]:
    kernel = _kernel()
    if kernel.state == "failed":
        return [kernel]
    prefix = isolation.delegating_prefix()
    systemd = [_cgroup(prefix), *([_logout()] if "--user" in prefix else [])]
    return [kernel, _namespaces(), _ids(), *systemd, _egress(), _watchers(), _disk()]


def require_usable() -> None:
    for check in (_kernel, _namespaces, _disk):
        if (finding := check()).state == "failed":
            raise KubewrightError(
                f"This machine cannot run a local cluster. {finding.subject}: {finding.detail}.",
                fix=finding.fix,
            )


def isolation_level(many_ids: bool, own_cgroup: bool) -> str:
    if many_ids and own_cgroup:
        return "Isolation: full, with subordinate ids and a cgroup of its own."
    lacks = [text for text, has in ((_ONE_ID, many_ids), (_NO_CGROUP, own_cgroup)) if not has]
    return f"Isolation: basic, so {', and '.join(lacks)}. `kubewright doctor` names the fix."


def _kernel() -> Finding:
    if not sys.platform.startswith("linux"):
        fix = "Run Kubewright in a Linux virtual machine."
        return Finding("Kernel", "failed", f"the local cloud needs Linux, not {sys.platform}", fix)
    release = os.uname().release
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < _OLDEST_KERNEL:
        return Finding("Kernel", "failed", f"Linux {release} is too old", "Use 5.12 or later.")
    return Finding("Kernel", "ok", f"Linux {release}")


def _namespaces() -> Finding:
    subject = "User namespaces"
    if missing := [name for name in ("unshare", "nsenter") if not shutil.which(name)]:
        return Finding(subject, "failed", f"{missing[0]} is not on PATH", "Install util-linux.")
    flags = ["--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]
    trial = subprocess.run(["unshare", *flags, "true"], capture_output=True, text=True)
    if trial.returncode == 0:
        return Finding(subject, "ok", "allowed")
    for name, forbidding, allowing in _SWITCHES:
        if _setting(name) == forbidding:
            who = "AppArmor" if "apparmor" in name else "the kernel"
            return Finding(subject, "failed", f"{who} forbids them", _change(name, allowing))
    fix = "In a container, start it with --privileged."
    return Finding(subject, "failed", trial.stderr.strip(), fix)


def _ids() -> Finding:
    if isolation.subordinate_ids():
        return Finding("Subordinate ids", "ok", "containers can run as any user")
    fix = 'Give yourself some:\n  sudo usermod -v 200000-265535 -w 200000-265535 "$USER"'
    if not on_path("newuidmap"):
        fix = "Install newuidmap:\n  sudo apt-get install uidmap"
    return Finding("Subordinate ids", "warning", f"none, so {_ONE_ID}", fix)


def _cgroup(prefix: list[str]) -> Finding:
    version = 2 if cgroups.is_version_2() else 1
    if _can_have_cgroup(prefix):
        return Finding("Cgroups", "ok", f"version {version}, and a cluster gets its own")
    if version == 1:
        cause = "not delegated"
        fix = "Boot with systemd.unified_cgroup_hierarchy=1, or run as root."
    elif prefix:
        cause = "not all delegated"
        fix = (
            "Have systemd delegate them, then reboot:\n"
            "  sudo systemctl edit user@.service  # add [Service] and Delegate=cpu memory pids"
        )
    else:
        cause = "but no systemd answers for this user"
        fix = (
            "On a machine with systemd, log in directly and not through su or sudo, or else:\n"
            f'  {_LINGER} && export XDG_RUNTIME_DIR="/run/user/$(id -u)"'
        )
    return Finding("Cgroups", "warning", f"version {version}, {cause}, so {_NO_CGROUP}", fix)


def _logout() -> Finding:
    """Check for lingering.

    The user's systemd, which holds the cluster's cgroup, ends with their last session.
    """
    with suppress(KeyError):
        if (LINGERING / pwd.getpwuid(os.geteuid()).pw_name).exists():
            return Finding("Logging out", "ok", "clusters go on running")
    detail = "clusters stop when your last session ends"
    return Finding("Logging out", "warning", detail, f"Keep them running:\n  {_LINGER}")


def _can_have_cgroup(prefix: list[str]) -> bool:
    if not prefix:
        # With version 2, a cgroup that holds other processes cannot hand its controllers down.
        return bool(cgroups.own()) and not cgroups.is_version_2()
    script = f'cat "{cgroups.ROOT}$(sed -n s/^0:://p /proc/self/cgroup)/cgroup.controllers"'
    given = subprocess.run([*prefix, "sh", "-c", script], capture_output=True, text=True)
    return cgroups.NEEDED.issubset(given.stdout.split())


def _egress() -> Finding:
    if os.access("/dev/net/tun", os.R_OK | os.W_OK):
        return Finding("Outside network", "ok", "pods reach what this machine reaches")
    fix = "Allow it:\n  sudo modprobe tun && sudo chmod 666 /dev/net/tun"
    return Finding("Outside network", "warning", "/dev/net/tun cannot be opened", fix)


def _watchers() -> Finding:
    name = "fs.inotify.max_user_instances"
    limit = int(_setting(name) or 0)
    if limit > _WATCHERS:
        return Finding("File watchers", "ok", f"{limit} allowed")
    detail = f"{limit} allowed, which more than five nodes may use up"
    return Finding("File watchers", "warning", detail, _change(name, "1024"))


def _disk() -> Finding:
    directory = next(
        each for each in (data_directory(), *data_directory().parents) if each.exists()
    )
    free = shutil.disk_usage(directory).free / _GIB
    detail = f"{free:.1f} GiB free in {directory}"
    if free >= 5:
        return Finding("Disk", "ok", detail)
    fix = "Free 5 GiB, or set XDG_DATA_HOME to a directory on a larger disk."
    return Finding("Disk", "warning" if free >= 1 else "failed", detail, fix)


def _setting(name: str) -> str | None:
    path = SETTINGS / name.replace(".", "/")
    return path.read_text().strip() if path.exists() else None


def _change(name: str, value: str) -> str:
    return f"Change the setting, and keep it in /etc/sysctl.d:\n  sudo sysctl -w {name}={value}"
