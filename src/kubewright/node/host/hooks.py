"""Turn the spec's hooks into systemd units."""

from __future__ import annotations

import hashlib

from kubewright.node.agent.images import image_reference
from kubewright.node.config.machine import AGENT, BIN, File
from kubewright.node.init.systemd import UNITS, command_line
from kubewright.spec.model.aws.machines import ExecContainer, Hook
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec

CONTAINERD = "containerd.service"

_UNIT_TYPES = "automount device mount path scope service slice socket swap target timer"
# The last two let the container use systemctl.
_MOUNTS = (
    "src=/,dst=/rootfs,options=rbind:rslave",
    "src=/run/dbus,dst=/var/run/dbus,options=rbind:rprivate",
    "src=/run/systemd,dst=/run/systemd,options=rbind:rprivate",
)


def unit_name(name: str) -> str:
    """Add `.service` where systemctl would. A unit file needs the whole name."""
    _, dot, suffix = name.rpartition(".")
    return name if dot and suffix in _UNIT_TYPES.split() else f"{name}.service"


def is_template(name: str) -> bool:
    return unit_name(name).rpartition(".")[0].endswith("@")


def hook_files(spec: ClusterSpec, group: InstanceGroupSpec) -> list[File]:
    hooks = {name: hook for name, hook in _by_unit(spec, group).items() if not hook.disabled}
    files = [File(f"{UNITS}/{name}", _unit(name, hook), 0o600) for name, hook in hooks.items()]
    if hooks:
        containers = filter(None, (hook.exec_container for hook in hooks.values()))
        images = {image_reference(container.image) for container in containers}
        # Before= only orders units: the kubelet would start after a hook that failed, too.
        wait = f"[Service]\nExecStartPre={command_line([*AGENT, 'await-hooks', *sorted(images)])}\n"
        files.append(File(f"{UNITS}/kubelet.service.d/kubewright-hooks.conf", wait))
    return files


def hook_settings(spec: ClusterSpec, group: InstanceGroupSpec) -> dict[str, list[str]]:
    """Return the units that the agent starts, and those that it turns off."""
    hooks = {name: hook for name, hook in _by_unit(spec, group).items() if not is_template(name)}
    return {
        "hooks": [name for name, hook in hooks.items() if not hook.disabled],
        "disabledUnits": [name for name, hook in hooks.items() if hook.disabled],
    }


def _by_unit(spec: ClusterSpec, group: InstanceGroupSpec) -> dict[str, Hook]:
    found = {
        unit_name(hook.name or f"hook-{owner}-{index}"): hook
        for owner, hooks in (("cluster", spec.hooks), ("group", group.hooks))
        for index, hook in enumerate(hooks)
        if not hook.roles or group.role in hook.roles
    }
    return dict(sorted(found.items()))


def _unit(name: str, hook: Hook) -> str:
    if hook.use_raw_manifest:
        return hook.manifest or ""
    before = list(map(unit_name, hook.before))
    needs = dict.fromkeys(map(unit_name, hook.requires), "Requires")
    body = hook.manifest or ""
    if hook.exec_container:
        needs[CONTAINERD] = "Requires"
        # In kOps' examples it stands for the container runtime, and a node has no Docker.
        if "docker.service" in needs:
            needs["docker.service"] = "Wants"
        body = _container_service(name, hook.exec_container)
    links = [f"{relation}={unit}" for unit, relation in needs.items()]
    links += [f"After={unit}" for unit in needs if unit not in before]
    links += [f"Before={unit}" for unit in before]
    return "\n".join(["[Unit]", *links, "", "[Service]", body])


def _container_service(name: str, container: ExecContainer) -> str:
    image = image_reference(container.image)
    # containerd allows fewer characters than systemd, and a shorter name.
    container_id = f"hook-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    prepare = [*AGENT, "prepare-hook", image, container_id]
    run = [f"{BIN}/ctr", "--namespace=k8s.io", "run", "--rm", "--net-host", "--privileged"]
    run += [f"--mount=type=bind,{mount}" for mount in _MOUNTS]
    run += [f"--env={key}={value}" for key, value in sorted(container.environment.items())]
    run += ["--", image, container_id, *container.command]
    return f"Type=oneshot\nExecStartPre={command_line(prepare)}\nExecStart={command_line(run)}\n"
