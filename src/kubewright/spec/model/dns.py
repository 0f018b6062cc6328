"""The cluster's DNS: CoreDNS, its autoscaler, and a cache on each node."""

import ipaddress
import re
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import AfterValidator

from kubewright.errors import Invalid
from kubewright.spec.model.add_on_values import Image
from kubewright.spec.model.components.kubelet import Quantity
from kubewright.spec.model.scheduling import Affinity, Toleration
from kubewright.spec.model.section import Section, nested, option, refuse
from kubewright.spec.model.values import Boolean, Count, Text, Word, describe, matching, refusing


def _check_address(text: str) -> str:
    try:
        ipaddress.IPv4Address(text)
    except ValueError:
        raise Invalid(f"{describe(text)} is not an address", "Write it like 192.0.2.7.") from None
    return text


def _check_server(text: str) -> str:
    with suppress(ValueError):
        with_port = re.fullmatch(r"\[(.+)\]:[0-9]+", text)
        if not ipaddress.IPv6Address(with_port[1] if with_port else text).scope_id:
            return text
    address, colon, port = text.partition(":")
    if colon and not (port.isascii() and port.isdigit()):
        raise Invalid(f"{describe(text)} is not a DNS server", "Write it like 192.0.2.7:53.")
    _check_address(address)
    return text


Address = Annotated[Text, AfterValidator(_check_address)]
DnsServer = Annotated[Text, AfterValidator(_check_server)]
Domain = Annotated[
    Text, matching(r"[-\w]+(\.[-\w]+)*\.?", "a domain", "Write it like corp.example.com.")
]


class NodeLocalDns(Section):
    enabled: Boolean = option("Whether pods ask a cache on their own node.", False)
    image: Image | None = option("The cache's image.")
    local_ip: Address = option("The address at which it listens.", "169.254.20.10", key="localIP")
    forward_to_kube_dns: Boolean | None = option(
        "Whether names outside the cluster go through CoreDNS too. "
        "If unset, they do where CoreDNS has servers or a Corefile of yours.",
        key="forwardToKubeDNS",
    )
    external_core_file: Text | None = option("A whole Corefile for the cache.")
    additional_config: Text | None = option("Server blocks to add to the cache's Corefile.")
    cpu_request: Quantity = option("The CPU reserved for it on each node.", "25m")
    memory_request: Quantity = option("The memory reserved for it on each node.", "5Mi")
    pod_annotations: dict[Word, Text] = option("Annotations for its pods.", {})


class KubeDns(Section):
    provider: (
        Annotated[Literal["CoreDNS"], refusing("KubeDNS", "kube-dns is retired", "Use CoreDNS.")]
        | None
    ) = option("The DNS server.")
    core_dns_image: Image | None = option("CoreDNS' image.", key="coreDNSImage")
    autoscale: Boolean | None = option(
        "Whether an autoscaler sets CoreDNS' replicas from the cluster's size. If unset it does "
        "where the groups can grow past what the replicas serve, except in older clusters."
    )
    cpa_image: Image | None = option("The image of that autoscaler.")
    stub_domains: dict[Domain, list[DnsServer]] = option("The DNS servers of each domain.", {})
    upstream_nameservers: list[DnsServer] = option(
        "The DNS servers for all other names; if empty, the node's.", []
    )
    external_core_file: Text | None = option(
        "A whole Corefile. It must serve on port 53, with the plugins health and ready."
    )
    cpu_request: Quantity = option("The CPU reserved for each of its pods.", "50m")
    memory_request: Quantity = option("The memory reserved for each of its pods.", "70Mi")
    memory_limit: Quantity = option("The most memory that each of its pods may use.", "170Mi")
    pod_annotations: dict[Word, Text] = option("Annotations for its pods.", {})
    tolerations: list[Toleration] = option("Tolerations, in place of the default ones.", [])
    affinity: Affinity | None = option("Affinity, in place of the default spreading.")
    node_local_dns: NodeLocalDns = nested(NodeLocalDns, "NodeLocal DNSCache.", key="nodeLocalDNS")
    cache_max_concurrent: Count | None = option("As kOps' manifests have it.")
    cache_max_size: Count | None = option("As kOps' manifests have it.")
    replicas: Count | None = option("As older manifests have it.")

    inert = {
        "provider": "CoreDNS is the only one",
        "replicas": "as in kOps, they follow the cluster's size",
    } | dict.fromkeys(("cacheMaxConcurrent", "cacheMaxSize"), "it was kube-dns' setting")
    refused = (
        refuse("domain", "it must match the kubelets'", use="the Cluster's clusterDNSDomain")
        | refuse(
            "serverIP",
            "it is the tenth address of the Services' CIDR",
            use="the Cluster's serviceClusterIPRange",
        )
        | refuse("image", "it was kube-dns' image", instead="Set coreDNSImage if you need one.")
    )
