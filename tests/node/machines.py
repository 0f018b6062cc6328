"""Machines rendered from small manifests, on a cloud that asks for nothing special."""

from kubewright.node.config.cloud_settings import CloudSettings
from kubewright.node.config.containerd import ContainerdConfig
from kubewright.node.config.etcd import member_facts
from kubewright.node.config.parts import Parts
from kubewright.node.config.render import render
from tests.spec.samples import built, manifest

PLATFORM = CloudSettings(
    "api.example.test",
    (),
    {"kubernetes": "1.34.3", "etcd": "3.4.16"},
    ContainerdConfig({("version",): "2"}),
)
FACTS = {"name": "machine-1", "address": "192.0.2.10"} | member_facts("MEMBER", "file:///backups")


def machine(group, cluster="", *, platform=PLATFORM, **groups):
    """The configuration of the group `control` or `nodes`, given further lines of each spec."""
    return render(built(manifest(cluster, **groups)), group, platform, Parts())


def daemon(config, name):
    (found,) = (each for each in config.daemons if each.name == name)
    return found


def flags(config, name):
    arguments = daemon(config, name).command[1:]
    return dict(argument.removeprefix("--").split("=", 1) for argument in arguments)


def content(config, path):
    (found,) = (each for each in config.files if each.path == path)
    return found.content
