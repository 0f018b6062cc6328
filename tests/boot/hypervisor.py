"""Runs each instance that moto has, and plays EBS, the VPC's router and the load balancer."""

import json
import os
import pty
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from kubewright.clouds.local.runtime import cgroups
from kubewright.node.balancer import Balancer
from kubewright.node.probes import answers
from tests.boot.container import cgroup_of
from tests.boot.image import image

GATEWAY = "172.20.255.254"
METADATA = "169.254.0.1"
NAT64 = f"64:ff9b::{GATEWAY}"
"""Where an instance with only IPv6 finds what the others find at the gateway."""
MASKED = """console-getty.service apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service
    networking.service systemd-binfmt.service sys-kernel-debug.mount sys-kernel-tracing.mount"""


def ip(*arguments, inside=None):
    enter = ["nsenter", f"--target={inside}", "--net"] if inside else []
    subprocess.run([*enter, "ip", *" ".join(map(str, arguments)).split()], check=True)


@contextmanager
def network():
    links = json.loads(subprocess.check_output(["ip", "-json", "link"]))
    assert not any(each.get("link_type") == "ether" for each in links), "use `make test-boot`"
    ip("link add vpc address 02:00:00:00:00:01 type bridge")
    ip(f"address add {GATEWAY}/16 dev vpc")
    ip(f"address add {METADATA}/16 dev vpc")
    for address in ("fe80::1/64", f"{NAT64}/128"):
        ip(f"address add {address} dev vpc nodad")
    ip("link set vpc up")
    for setting in ("ipv4/ip_forward", "ipv6/conf/all/forwarding"):
        Path("/proc/sys/net", setting).write_text("1")
    try:
        yield
    finally:
        # The kernel removes an ended instance's link only some time later.
        for link in json.loads(subprocess.check_output(["ip", "-json", "link"])):
            if link.get("link_type") == "ether":
                subprocess.run(["ip", "link", "delete", link["ifname"]], capture_output=True)


def start_container(directory, root, console, address, gateway, bridge, ipv6=None):
    """Boot systemd in namespaces of its own, with one link to the bridge."""
    spaces = ["unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child"]
    process = subprocess.Popen(
        [*spaces, sys.executable, "-m", "tests.boot.container", directory, root],
        stdin=subprocess.PIPE,
        stdout=console,
        stderr=console,
        cwd=Path(__file__).parents[2],
    )
    while Path(f"/proc/{process.pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
        time.sleep(0.01)
    ip(f"link add v{process.pid} master {bridge} up type veth peer name eth0 netns {process.pid}")
    steps = ["link set lo up", "link set eth0 up", f"address add {address} dev eth0"]
    steps += [f"route add default via {gateway}"] if gateway else []
    if ipv6:
        steps += [f"address add {ipv6}/128 dev eth0 nodad", "route add ::/0 via fe80::1 dev eth0"]
    for step in steps:
        ip(step, inside=process.pid)
    process.stdin.close()
    return process


def init_of(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def run_in(process, *command):
    enter = [
        "nsenter",
        f"--target={init_of(process)}",
        "--mount",
        "--net",
        "--pid",
        "--uts",
        "--root",
    ]
    return subprocess.run([*enter, *command], capture_output=True, text=True, errors="replace")


def cut_power(process, name):
    with suppress(OSError, ValueError):
        os.kill(init_of(process), 9)
    process.wait()
    cgroups.remove(cgroup_of(name))


class Hypervisor:
    def __init__(self, aws, region, directory, metadata, publishers):
        self._aws, self._region, self._directory = aws, region, directory
        self._metadata, self._publishers = metadata, publishers
        self.links = {}
        """Symbolic links that later instances have beside the image's files."""
        self.running, self._healthy, self._ending = {}, [], threading.Event()
        self._balancer = Balancer(socket.create_server(("127.0.0.1", 443)), lambda: self._healthy)
        self._translators = [
            Balancer(
                socket.create_server((NAT64, port), family=socket.AF_INET6),
                lambda port=port: [(GATEWAY, port)],
            )
            for port in (443, urlsplit(aws.url).port)
        ]
        self._thread = threading.Thread(target=self._follow)
        self._thread.start()

    def close(self):
        self._ending.set()
        self._thread.join()
        for each in (self._balancer, *self._translators):
            each.close()
        for name in list(self.running):
            self._end(name)

    def run(self, name, *command):
        """On the instance."""
        done = run_in(self.running[name], *command)
        return done.stdout + done.stderr

    def _follow(self):
        while not self._ending.wait(0.5):
            with self._aws.mutex:
                ec2 = self._aws.ec2(self._region)
                desired = {each.id: each.private_ip for each in ec2.all_running_instances()}
                stopped = {each.id for each in ec2.all_instances() if each.state == "stopped"}
                attached = [
                    (v.id, v.attachment.instance.id)
                    for v in ec2.volumes.values()
                    if v.attachment and v.attachment.device.startswith("/dev/xvd")
                ]
                targets = self._aws.targets(self._region)
            for name in self.running.keys() - desired.keys():
                self._end(name, keeps_disk=name in stopped)
            for name in desired.keys() - self.running.keys():
                self._start(name, desired[name])
            for volume, name in attached:
                self._attach(volume, name)
            ready = (desired[name] for name in targets if name in desired)
            self._healthy = [
                (each, 6443) for each in ready if answers(f"https://{each}:6443/readyz")
            ]

    def _start(self, name, address):
        directory = self._directory / name
        with self._aws.mutex:
            instance = self._aws.ec2(self._region).get_instance(name)
        eni = instance.nics[0]
        only_ipv6, ipv6 = eni.subnet.ipv6_native, next(iter(eni.ipv6_addresses), None)
        if not directory.exists():
            self._customise(directory / "upper/etc", NAT64 if only_ipv6 else GATEWAY)
            (directory / "disks").mkdir()
            self._make_volumes(instance)
        if ipv6:
            ip(f"route replace {ipv6} dev vpc")
        for each in eni.ipv6_prefixes or ():
            ip(f"route replace {each['Ipv6Prefix']} via {ipv6} dev vpc onlink")
        console, its_end = pty.openpty()
        (directory / "console").unlink(missing_ok=True)
        (directory / "console").symlink_to(os.ttyname(its_end))
        threading.Thread(target=self._record, args=(name, console), daemon=True).start()
        self.running[name] = start_container(
            directory,
            image(),
            its_end,
            f"{address}/16",
            None if only_ipv6 else GATEWAY,
            "vpc",
            ipv6,
        )

    def _make_volumes(self, instance):
        """A loop device for each of the launch template's volumes but the root one."""
        _, *volumes = instance.launch_data["BlockDeviceMappings"]
        (directory := self._directory / instance.id / "volumes").mkdir()
        for device in (Path(each["DeviceName"]).name for each in volumes):
            (disk := directory.with_name(f"{device}.img")).touch()
            os.truncate(disk, 2**28)
            loop = subprocess.check_output(["losetup", "--find", "--show", disk], text=True)
            (directory / device).symlink_to(loop.strip())

    def _customise(self, etc, gateway):
        """All that differs from the cached image."""
        aws = self._aws.url.replace(GATEWAY, "moto")
        variables = f"AWS_ENDPOINT_URL={aws} AWS_EC2_METADATA_SERVICE_ENDPOINT={self._metadata}"
        source = {"Ec2": {"metadata_urls": [self._metadata], "strict_id": False}}
        settings = {"datasource_list": ["Ec2"], "datasource": source, "locale": False}
        settings["network"] = {"config": "disabled"}
        files = {
            "systemd/system.conf.d/test.conf": f"[Manager]\nDefaultEnvironment={variables}\n",
            "cloud/cloud.cfg.d/99-test.cfg": json.dumps(settings),
            "cloud/ds-identify.cfg": "policy: enabled\n",
            "resolv.conf": f"nameserver {gateway}\n",
            "hosts": f"127.0.0.1 localhost\n{gateway} moto {' '.join(self._publishers.hosts)}\n",
            "ssl/certs/ca-certificates.crt": self._publishers.ca,
            "machine-id": "",
        }
        for path, text in files.items():
            (etc / path).parent.mkdir(parents=True, exist_ok=True)
            (etc / path).write_text(text)
        masked = {f"etc/systemd/system/{unit}": "/dev/null" for unit in MASKED.split()}
        for path, target in (masked | self.links).items():
            (etc.parent / path).parent.mkdir(parents=True, exist_ok=True)
            (etc.parent / path).symlink_to(target)

    def _record(self, name, console):
        with suppress(OSError):
            while text := os.read(console, 2**16):
                self._aws.consoles[name] = self._aws.consoles.get(name, "") + text.decode(
                    errors="replace"
                )

    def _attach(self, volume, name):
        disk = self._directory / volume
        device = (
            self._directory
            / name
            / f"disks/nvme-Amazon_Elastic_Block_Store_{volume.replace('-', '')}"
        )
        if not disk.exists():
            disk.touch()
            os.truncate(disk, 2**30)
        if name in self.running and not device.exists():
            device.hardlink_to(disk)

    def _end(self, name, *, keeps_disk=False):
        cut_power(self.running.pop(name), name)
        if keeps_disk:
            return
        for link in (self._directory / name).glob("volumes/*"):
            subprocess.run(["losetup", "--detach", link.readlink()], check=True)
        # Each has most of a gigabyte of programs.
        shutil.rmtree(self._directory / name)
