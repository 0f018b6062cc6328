"""Boots the guest, which has no network device, and runs a command in it as root.

`python -m tests.cgroup2.guest` runs `checks.py` there, and hands its arguments to pytest.
"""

import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kubewright.directories import cache_directory
from tests.cgroup2.image import image, qemu

CHECKOUT = Path(__file__).resolve().parents[2]
_TIMEOUT = 3600
_KERNEL_ARGUMENTS = (
    "root=/dev/vda rw console=ttyS0 panic=-1 mitigations=off systemd.wants=multi-user.target",
    # Otherwise each look at the time goes to an emulated device, and Go programs look all the time.
    "tsc=reliable clocksource=tsc",
    "systemd.run=\"/bin/sh -c 'mount -t 9p job /mnt && sh /mnt/run >/mnt/output 2>&1'\"",
    "systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force",
)


def existing():
    """Each is seen read-only at its own path. A Python in /usr is stood in for by the guest's."""
    python = {Path(sys.base_prefix).resolve()} - {Path("/usr")}
    return [CHECKOUT, cache_directory() / "conda", *python]


def script(command):
    lines = ["set -e"]
    for number, directory in enumerate(existing()):
        place, *parents = (shlex.quote(str(each)) for each in (directory, *directory.parents))
        lines += [f"mkdir -p {place}", f"chmod o+rx {' '.join(parents)}"]
        lines += [f"mount -t 9p -o ro,cache=loose,msize=512000 lent{number} {place}"]
    command = ["env", f"KUBEWRIGHT_CACHE={cache_directory()}", "PYTHONUNBUFFERED=1", *command]
    lines += [f"cd {shlex.quote(str(CHECKOUT))}", shlex.join(command), "touch /mnt/passed"]
    return "\n".join(lines)


def machine(job):
    def escaped(path):
        return str(path).replace(",", ",,")

    def share(tag, directory, *options):
        settings = [
            f"path={escaped(directory)}",
            f"mount_tag={tag}",
            "security_model=none",
            *options,
        ]
        return ["-virtfs", ",".join(["local", "multidevs=remap", *settings])]

    files = image()
    command = [*qemu(), "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
    # conda-forge's pasta needs more than qemu's default processor.
    command += ["-cpu", "Westmere", "-accel", "tcg,thread=multi", "-smp", "2", "-m", "5G"]
    command += ["-kernel", files / "vmlinuz", "-initrd", files / "initrd.img"]
    command += ["-append", " ".join(_KERNEL_ARGUMENTS), "-serial", f"file:{job}/console"]
    command += ["-drive", f"file={escaped(files / 'disk')},format=raw,if=virtio,snapshot=on"]
    command += ["-device", "virtio-rng-pci", *share("job", job)]
    for number, directory in enumerate(existing()):
        command += share(f"lent{number}", directory, "readonly=on")
    return command


def run(command, job):
    """Whether it succeeded. Its output is shown as it comes."""
    (job / "run").write_text(script(command))
    for name in ("output", "console"):
        (job / name).touch()
    deadline = time.monotonic() + _TIMEOUT
    with subprocess.Popen(machine(job)) as guest, (job / "output").open("rb") as output:
        try:
            while guest.poll() is None and time.monotonic() < deadline:
                time.sleep(1)
                sys.stdout.buffer.write(output.read())
                sys.stdout.flush()
        finally:
            guest.kill()
        sys.stdout.buffer.write(output.read() if output.tell() else (job / "console").read_bytes())
    return (job / "passed").exists()


if __name__ == "__main__":
    pytest = [sys.executable, "-m", "pytest", "-v", "--durations=0", "-pno:cacheprovider"]
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(not run([*pytest, "tests/cgroup2/checks.py", *sys.argv[1:]], Path(directory)))
