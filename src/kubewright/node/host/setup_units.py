"""The one-shot units that set a host up: its mounts, its clock, its updates and its GPUs.

They are hooks, so a node waits for those that come before the kubelet, and reports their failure.
"""

from __future__ import annotations

from kubewright.node.config.machine import File
from kubewright.node.init.systemd import command_line
from kubewright.spec.model.aws.machines import Hook
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.hosts import VolumeMount

_MOUNT = """\
set -eu
device=$1 path=$2 filesystem=$3 options=$4
shift 4
mountpoint -q "$path" && exit
udevadm settle || true
for second in $(seq 60); do [ -b "$device" ] && break; sleep 1; done
[ -b "$device" ] || { echo "There is no device $device. There are:" $(lsblk -dnpo NAME); exit 1; }
# NVMe numbers follow the order of attachment, so this may be the root volume or etcd's.
[ -z "$(lsblk -no MOUNTPOINT "$device" | tr -d '\\n')" ] || { echo "$device is in use."; exit 1; }
# 2 means that it holds nothing that blkid knows, not even a partition table.
blkid -p "$device" >/dev/null || { [ $? = 2 ] && "mkfs.$filesystem" "$@" "$device"; }
mkdir -p "$path"
# What was written there before, such as the kubelet's login, would be hidden.
earlier=$(mktemp -d)
cp -a "$path/." "$earlier"
mount -t "$filesystem" -o "$options" "$device" "$path"
cp -an "$earlier/." "$path" || true
rm -rf "$earlier"
"""
_SCRIPT = "/etc/kubewright/mount-volume.sh"
_NVIDIA = """\
set -eu
install() {
    command -v apt-get >/dev/null ||
        { echo "Only Ubuntu gets $1 installed. Use an image that has it."; exit 1; }
    bash /opt/kubewright/agent/install-packages.sh "$@"
}
command -v nvidia-smi >/dev/null || install "$1" "linux-headers-$(uname -r)"
if ! command -v nvidia-container-runtime >/dev/null; then
    from=https://nvidia.github.io/libnvidia-container key=/etc/apt/keyrings/nvidia.asc
    mkdir -p /etc/apt/keyrings /etc/apt/sources.list.d
    curl -fsSL --retry 10 --retry-connrefused -o $key $from/gpgkey
    echo "deb [signed-by=$key] $from/stable/deb/\\$(ARCH) /" >/etc/apt/sources.list.d/nvidia.list
    install nvidia-container-toolkit
fi
modprobe -r nouveau 2>/dev/null || true
# This loads the driver, and fails if it finds no GPU.
nvidia-smi -L
"""
_NVIDIA_SCRIPT = "/etc/kubewright/install-nvidia.sh"
_RESTART_CLOCK = "systemctl try-restart {0} || true"
_UPDATES = """\
APT::Periodic::Update-Package-Lists "{0}";
APT::Periodic::Unattended-Upgrade "{0}";
"""
_INSTALL_UPDATER = (
    "! command -v apt-get || command -v unattended-upgrade || "
    "{ apt-get update && apt-get -o DPkg::Lock::Timeout=600 install -y unattended-upgrades; }"
)


def setup(
    spec: ClusterSpec, group: InstanceGroupSpec, time_server: str
) -> tuple[list[File], list[Hook]]:
    """Return the files and the hooks. `spec` has the group's own settings laid over it."""
    files, hooks = list[File](), list[Hook]()
    if group.volume_mounts:
        files.append(File(_SCRIPT, _MOUNT))
        # A directory is mounted before those inside it.
        mounts = sorted(group.volume_mounts, key=lambda each: each.path)
        commands = list(map(_mount_command, mounts))
        hooks.append(_once("kubewright-mounts", commands, before=["containerd", "kubelet"]))
    if spec.ntp.managed and time_server:
        files += [
            File("/etc/systemd/timesyncd.conf.d/kubewright.conf", f"[Time]\nNTP={time_server}\n"),
            File(
                "/etc/chrony/sources.d/kubewright.sources", f"server {time_server} prefer iburst\n"
            ),
        ]
        script = "; ".join(map(_RESTART_CLOCK.format, ("systemd-timesyncd", "chrony")))
        hooks.append(_once("kubewright-clock", [["/bin/sh", "-c", script]]))
    if spec.update_policy:
        is_on = spec.update_policy == "automatic"
        files.append(File("/etc/apt/apt.conf.d/99kubewright-updates", _UPDATES.format(int(is_on))))
        if is_on:
            hooks.append(_once("kubewright-updates", [["/bin/sh", "-c", _INSTALL_UPDATER]]))
    if (gpu := spec.containerd.nvidia_gpu).enabled:
        files.append(File(_NVIDIA_SCRIPT, _NVIDIA))
        command = ["/bin/sh", _NVIDIA_SCRIPT, str(gpu.package)]
        hooks.append(_once("kubewright-nvidia", [command], before=["containerd", "kubelet"]))
    return files, hooks


def _mount_command(mount: VolumeMount) -> list[str]:
    options = ",".join(mount.mount_options) or "defaults"
    arguments = [mount.device, mount.path, mount.filesystem, options, *mount.format_options]
    return ["/bin/sh", _SCRIPT, *arguments]


def _once(name: str, commands: list[list[str]], before: list[str] | None = None) -> Hook:
    starts = "".join(f"ExecStart={command_line(each)}\n" for each in commands)
    manifest = f"Type=oneshot\nRemainAfterExit=yes\n{starts}"
    return Hook.model_construct(name=name, manifest=manifest, before=before or [])
