"""How a host reaches the internet: through a proxy, and for images through a mirror."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping

from kubewright.node.agent.images import ImageMirror
from kubewright.node.config.machine import peer_host
from kubewright.spec.model.cluster import ClusterSpec

_SYSTEMD_SETTINGS = "/etc/systemd/system.conf.d"


def image_mirror(spec: ClusterSpec) -> ImageMirror:
    proxy, registry = spec.assets.container_proxy, spec.assets.container_registry
    return ImageMirror((proxy or "").rstrip("/"), (registry or "").rstrip("/"))


def proxy_variables(spec: ClusterSpec, direct: Iterable[str]) -> dict[str, str]:
    """Return the variables for `egressProxy`. `direct` are the cloud's own names and CIDRs."""
    if not (proxy := spec.egress_proxy):
        return {}
    host = proxy.http_proxy.host
    url = f"{host if '://' in host else f'http://{host}'}:{proxy.http_proxy.port}"
    own = ("127.0.0.1", "localhost", ".svc", f".{spec.cluster_dns_domain}", peer_host(""))
    cidrs = (spec.pod_cidr, spec.service_cluster_ip_range)
    excluded = dict.fromkeys([*own, *cidrs, *direct, *proxy.excludes.replace(",", " ").split()])
    lower = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(excluded)}
    # curl and apt read only the lower-case names, and some other clients only the upper-case ones.
    return lower | {name.upper(): value for name, value in lower.items()}


def proxy_script(variables: Mapping[str, str]) -> str:
    """Return shell lines that give the variables to the rest of the script, and to every unit."""
    if not variables:
        return ""
    pairs = [f"{name}={value}" for name, value in variables.items()]
    settings = shlex.join(["[Manager]", f"DefaultEnvironment={' '.join(pairs)}"])
    return (
        f"export {shlex.join(pairs)}\n"
        f"mkdir -p {_SYSTEMD_SETTINGS}\n"
        f"printf '%s\\n' {settings} >{_SYSTEMD_SETTINGS}/kubewright-proxy.conf\n"
        "systemctl daemon-reexec\n"
    )
