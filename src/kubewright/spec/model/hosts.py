"""Settings of a host's operating system: its proxy, its clock, its updates and its mounts."""

from typing import Annotated, Literal

from kubewright.spec.model.section import Section, option, required
from kubewright.spec.model.values import Boolean, NodePath, Port, Text, Word, matching

UpdatePolicy = Literal["automatic", "external"]
Device = Annotated[Text, matching(r"/dev/[-\w/.:]+", "a device", "Write it like /dev/nvme1n1.")]
ProxyHost = Annotated[
    Text,
    matching(
        r"(https?://)?[-\w.]+",
        "a proxy's host",
        "Write it like proxy.example.com, with no port, path or login.",
    ),
]
Excludes = Annotated[
    Text,
    matching(r"[-\w.:/*, ]*", "a list of hosts", "Join domains, addresses and CIDRs with commas."),
]


class HttpProxy(Section):
    host: ProxyHost = required("The proxy's name or address.")
    port: Port = option("Its port.", 80)


class EgressProxy(Section):
    http_proxy: HttpProxy = required("The proxy for HTTP and HTTPS.")
    excludes: Excludes = option("What to reach directly, beside the cluster's own addresses.", "")


class Ntp(Section):
    managed: Boolean | None = option(
        "Whether nodes take their time from the cloud's service; if not, as their image has it."
    )


class VolumeMount(Section):
    device: Device = required("The device, as the node names it. It is formatted only if blank.")
    filesystem: Literal["ext4", "xfs"] = required("The file system.")
    path: NodePath = required("The directory to mount it on.")
    format_options: list[Word] = option("Arguments for mkfs.", [])
    mount_options: list[Word] = option("Options for mount.", [])
