"""Run a machine's daemons as systemd units."""

from __future__ import annotations

import json
import shlex
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kubewright.files import write_atomically
from kubewright.node.commands import run
from kubewright.node.config.machine import AGENT, SEARCH_PATH, Daemon, Facts, fill
from kubewright.node.init.interface import ETCD_DAEMONS
from kubewright.node.probes import answers, rest

UNITS = "/etc/systemd/system"

# runc makes cgroups through D-Bus.
_FOLLOWS = {"containerd": " dbus.service", "kubelet": " containerd.service"}
_OWN_SETTINGS = {
    # Units that follow containerd need its socket. Containers outlive it, and inherit its limits.
    "containerd": (
        "Type=notify\nDelegate=yes\nKillMode=process\nLimitNPROC=infinity\nLimitCORE=infinity\n"
    ),
    # The helpers of mounted volumes outlive the kubelet.
    "kubelet": "KillMode=process\n",
}


TARGET = "kubewright-node.target"

_RESTARTS_TOLERATED = 4
_STABLE_AFTER = 30


@dataclass(frozen=True)
class Systemd:
    """The `InitSystem` of a host with systemd."""

    hooks: Sequence[str] = ()
    """The units of the spec's hooks, which are started and watched with the daemons."""

    def start(self, daemons: Sequence[Daemon], facts: Facts) -> None:
        names = [f"{daemon.name}.service" for daemon in daemons]
        for name, daemon in zip(names, daemons, strict=True):
            Path(UNITS, name).write_text(unit(daemon, facts))
        run("systemctl", "daemon-reload")
        # Only a target starts units in one transaction, in which every Before= holds.
        lines = [f"Wants={name}" for name in (*filter(_has_requirements, self.hooks), *names)]
        # systemd forgets that a hook has run unless an active unit refers to it.
        lines += [f"Before={name}" for name in self.hooks]
        Path(UNITS, TARGET).write_text("\n".join(["[Unit]", "DefaultDependencies=no", *lines, ""]))
        run("systemctl", "daemon-reload")
        # The daemons by name too: a target silently drops one to break a cycle that a hook makes.
        run("systemctl", "start", "--no-block", "--", TARGET, *names)

    def stop_all_but_etcd(self, daemons: Sequence[Daemon]) -> None:
        run("systemctl", "stop", *(each.name for each in daemons if each.name not in ETCD_DAEMONS))

    def crash_looping(self, daemons: Sequence[Daemon]) -> list[str]:
        names = [daemon.name for daemon in daemons if not daemon.every]
        properties = "--property=Id,NRestarts,ExecMainStartTimestampMonotonic,ActiveState"
        found = []
        for text in run("systemctl", "show", properties, "--", *names, *self.hooks).split("\n\n"):
            shown = dict(line.partition("=")[::2] for line in text.splitlines())
            age = time.monotonic() - int(shown.get("ExecMainStartTimestampMonotonic", 0)) / 1e6
            restarts = int(shown.get("NRestarts", 0)) > _RESTARTS_TOLERATED and age < _STABLE_AFTER
            if restarts or shown["ActiveState"] == "failed":
                found.append(shown["Id"].removesuffix(".service"))
        return found

    def log(self, name: str, lines: int | None = None) -> str:
        limit = f"--lines={lines or 'all'}"
        return run("journalctl", f"--unit={name}", limit, "--output=cat", "--no-pager")


def command_line(words: Iterable[str]) -> str:
    """Quote a command for a unit file.

    systemd reads the escapes that JSON writes, and expands % and $ even within quotes.
    """
    quoted = (json.dumps(word, ensure_ascii=False) for word in words)
    return " ".join(word.replace("%", "%%").replace("$", "$$") for word in quoted)


def unit(daemon: Daemon, facts: Facts) -> str:
    """Return the text of a daemon's unit file."""
    # Units stop in the reverse order, so this makes etcd outlast its clients.
    after = "" if daemon.name in ETCD_DAEMONS else " etcd.service etcd-events.service"
    after += _FOLLOWS.get(daemon.name, "")
    settings = []
    if daemon.needs:
        settings.append(
            f"ExecStartPre={command_line([*AGENT, 'await', daemon.name, *daemon.needs])}"
        )
    words = daemon.command + [fill(flag, facts) for flag in daemon.templates]
    settings.append(f"ExecStart={command_line(words)}")
    if daemon.runs_once:
        settings += ["Type=oneshot", "RemainAfterExit=yes", "Restart=on-failure"]
    else:
        settings.append("Restart=always")
    settings.append(f"RestartSec={daemon.every or 2}")
    return _unit_text(after, settings) + _OWN_SETTINGS.get(daemon.name, "")


def enable_at_boot(name: str, command: Sequence[str]) -> None:
    """Run the command now and at every boot, until it succeeds. It waits for no daemon."""
    settings = [f"ExecStart={command_line(command)}", "RemainAfterExit=yes", "Restart=on-failure"]
    text = _unit_text("\nWants=network-online.target", [*settings, "RestartSec=2"])
    text += "\n[Install]\nWantedBy=multi-user.target\n"
    write_atomically(Path(UNITS, f"{name}.service"), text.encode(), 0o644)
    run("systemctl", "daemon-reload")
    run("systemctl", "enable", "--now", "--no-block", name)


def _unit_text(after: str, settings: Sequence[str]) -> str:
    return (
        f"[Unit]\nAfter=network-online.target local-fs.target{after}\nStartLimitIntervalSec=0\n\n"
        f"[Service]\nEnvironment=PATH={SEARCH_PATH} HOME=/root\n"
        + "".join(f"{line}\n" for line in settings)
        + "TimeoutStartSec=infinity\nLimitNOFILE=1048576\nTasksMax=infinity\nOOMScoreAdjust=-998\n"
    )


def await_needs(daemon: str, needs: list[str]) -> None:
    """Wait for a daemon's dependencies once per boot, so that a kubelet restart never waits."""
    met = Path(f"/run/kubewright-{daemon}.met")
    for need in () if met.exists() else needs:
        began = time.thread_time()
        while not _is_met(need):
            time.sleep(max(0.1, rest(began)))
            began = time.thread_time()
    met.touch()


def _is_met(need: str) -> bool:
    kind, _, name = need.partition(":")
    if kind == "service":
        return run("systemctl", "show", "--value", "--property=ActiveState", name) == "active\n"
    return answers(need)


def _has_requirements(hook: str) -> bool:
    """Check what systemd 252 does not, for a unit that a target only wants."""
    show = ("systemctl", "show", "--value")
    required = shlex.split(run(*show, "--property=Requires", "--", hook))
    return set(run(*show, "--property=LoadState", "--", hook, *required).split()) == {"loaded"}
