"""Pull a hook's image, and keep a new node from joining without its hooks."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from kubewright.errors import KubewrightError, TemporaryError
from kubewright.node.agent.console import retry_forever
from kubewright.node.commands import run
from kubewright.node.config.machine import BIN, CONFIG, REGISTRY_HOSTS, MachineConfig

HOOKS_PASSED = Path("/opt/kubewright/hooks-passed")
_CTR = (f"{BIN}/ctr", "--namespace=k8s.io")
_PROPERTIES = "ActiveState,Before,ConditionTimestampMonotonic,Job,Type"


def prepare_hook(image: str, container: str) -> None:
    _pull(image)
    # A reboot in the middle of the hook leaves its container behind.
    if container in run(*_CTR, "containers", "list", "--quiet").split():
        run(*_CTR, "containers", "delete", container)


def await_hooks(images: Sequence[str]) -> None:
    """Wait on the first boot only: a hook that cannot run twice must not keep a node down."""
    if not HOOKS_PASSED.exists():
        for image in images:
            _pull(image)
        hooks = MachineConfig.from_json(Path(CONFIG).read_bytes()).settings["hooks"]
        retry_forever("start the kubelet", lambda: _check_hooks(hooks))
        HOOKS_PASSED.touch()


def pull(image: str) -> None:
    if image not in run(*_CTR, "images", "list", "--quiet").split():
        run(*_CTR, "images", "pull", f"--hosts-dir={REGISTRY_HOSTS}", "--", image)


def _pull(image: str) -> None:
    retry_forever(f"pull {image} for a hook", lambda: pull(image))


def _check_hooks(names: Sequence[str]) -> None:
    for name in names:
        shown = run("systemctl", "show", f"--property={_PROPERTIES}", "--", name)
        unit = dict(line.partition("=")[::2] for line in shown.splitlines())
        state = unit["ActiveState"]
        # systemd sets the timestamp whenever it gets as far as starting the unit.
        if state == "inactive" and unit["ConditionTimestampMonotonic"] == "0" and not unit["Job"]:
            # This fails with the reason, unless what the hook requires has appeared since.
            run("systemctl", "start", "--no-block", "--", name)
            raise KubewrightError(f"the hook {name} has not started: a unit it requires failed")
        if {"kubelet.service", "containerd.service"}.isdisjoint(unit["Before"].split()):
            continue
        if state == "failed":
            raise KubewrightError(f"the hook {name} failed, and must run before the kubelet")
        if unit["Job"] or (state == "activating" and unit["Type"] == "oneshot"):
            raise TemporaryError(f"the hook {name} has not finished")
