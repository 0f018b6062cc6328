"""The kubeProxy section."""

import ipaddress
import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from kubewright.errors import Invalid
from kubewright.spec.model.components.component import Flag
from kubewright.spec.model.components.shared import (
    ADDRESSES,
    CIDRS,
    POD_SETTINGS,
    ComponentWithRequests,
    Switches,
)
from kubewright.spec.model.section import option, refuse
from kubewright.spec.model.values import Boolean, Count, Text, describe


def _check_listener(text: str) -> str:
    with_port = re.fullmatch(r"(?:([^:]+)|\[(.+)\]):([0-9]{1,5})", text)
    address = with_port[1] or with_port[2] if with_port and int(with_port[3]) < 2**16 else text
    try:
        ipaddress.ip_address(address)
    except ValueError:
        fix = "Write it like 0.0.0.0 or 0.0.0.0:10249."
        raise Invalid(f"{describe(text)} is not an IP address and port", fix) from None
    return text


Listener = Annotated[Text, AfterValidator(_check_listener)]


class KubeProxy(ComponentWithRequests):
    enabled: Boolean = option("Whether nodes run kube-proxy.", True)
    proxy_mode: Annotated[Literal["iptables", "nftables"] | None, Flag("proxy-mode")] = option(
        "The kernel interface through which Services are routed."
    )
    log_level: Annotated[Count | None, Flag("v")] = option("How much is logged, from 0 upwards.")
    feature_gates: Annotated[Switches, Flag("feature-gates")] = option(
        "Kubernetes features to turn on or off.", {}
    )
    metrics_bind_address: Annotated[Listener | None, Flag("metrics-bind-address")] = option(
        "The address on the node, with or without a port, that serves metrics."
    )
    conntrack_max_per_core: Annotated[Count | None, Flag("conntrack-max-per-core")] = option(
        "The tracked connections allowed per core; 0 leaves the kernel's limit."
    )
    conntrack_min: Annotated[Count | None, Flag("conntrack-min")] = option(
        "The fewest tracked connections allowed, whatever the number of cores."
    )

    refused = (
        POD_SETTINGS
        | refuse("bindAddress master", ADDRESSES)
        | refuse("clusterCIDR", CIDRS, use="spec.podCIDR")
        | refuse("hostnameOverride", "Kubewright names each node after its group")
        | refuse(
            "ipvsExcludeCidrs ipvsMinSyncPeriod ipvsScheduler ipvsSyncPeriod",
            "it is for the ipvs mode, and proxyMode is iptables or nftables",
        )
    )
