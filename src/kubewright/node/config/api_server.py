"""Configure the API server of a machine of the control plane, or of the role APIServer."""

from __future__ import annotations

from typing import Any

from kubewright.node.config.cloud_settings import CloudSettings
from kubewright.node.config.etcd import cluster_names
from kubewright.node.config.machine import (
    API_PORT,
    CLIENT_PORTS,
    ENCRYPTION_CONFIG,
    ETC,
    PKI,
    Certificate,
    Daemon,
)
from kubewright.node.config.parts import Parts, api_service_address, command, json_file, unit_limits
from kubewright.spec.model.cluster import ClusterSpec

KUBELET_CLIENT = "kube-apiserver-kubelet-client"
_AUTHENTICATION_CONFIG = f"{ETC}/authentication.json"


def api_server(cluster: ClusterSpec, cloud: CloudSettings) -> Parts:
    desired = cluster.kube_api_server
    flags = _flags(cluster) | dict(cloud.flags.get("kube-apiserver", {})) | desired.flags()
    # The Node authorizer protects little without NodeRestriction, so only disabling it removes it.
    enabled = [
        "NodeRestriction",
        *desired.enable_admission_plugins,
        *desired.append_admission_plugins,
    ]
    # As in kOps, an entry may hold several names with commas between them.
    disabled = ",".join(desired.disable_admission_plugins)
    plugins = set(",".join(enabled).split(",")) - set(disabled.split(","))
    flags["enable-admission-plugins"] = ",".join(sorted(plugins))
    if disabled:
        flags["disable-admission-plugins"] = disabled
    # The first issuer signs; the others are only accepted. The server refuses one that repeats.
    issuers = [
        f"--service-account-issuer={url}"
        for url in dict.fromkeys(desired.additional_service_account_issuers)
        if url != flags["service-account-issuer"]
    ]
    daemon = Daemon(
        "kube-apiserver",
        command("kube-apiserver", flags) + issuers,
        templates=["--advertise-address=${address}"],
        needs=[f"tcp:{CLIENT_PORTS[name]}" for name in cluster_names(cluster)],
    )
    return unit_limits("kube-apiserver", desired) + Parts(
        [json_file(_AUTHENTICATION_CONFIG, _authentication(cluster))],
        [daemon],
        _certificates(cluster, cloud),
    )


def _flags(cluster: ClusterSpec) -> dict[str, str]:
    flags = {
        "allow-privileged": "true",
        "authentication-config": _AUTHENTICATION_CONFIG,
        "authorization-mode": "Node,RBAC",
        "client-ca-file": f"{PKI}/ca.crt",
        "encryption-provider-config": ENCRYPTION_CONFIG,
        "etcd-cafile": f"{PKI}/etcd/ca.crt",
        "etcd-certfile": f"{PKI}/apiserver-etcd-client.crt",
        "etcd-keyfile": f"{PKI}/apiserver-etcd-client.key",
        "etcd-servers": f"https://127.0.0.1:{CLIENT_PORTS['main']}",
        "kubelet-certificate-authority": f"{PKI}/ca.crt",
        "kubelet-client-certificate": f"{PKI}/apiserver-kubelet-client.crt",
        "kubelet-client-key": f"{PKI}/apiserver-kubelet-client.key",
        "kubelet-preferred-address-types": "InternalIP,Hostname",
        "profiling": "false",
        "proxy-client-cert-file": f"{PKI}/front-proxy-client.crt",
        "proxy-client-key-file": f"{PKI}/front-proxy-client.key",
        "requestheader-allowed-names": "front-proxy-client",
        "requestheader-client-ca-file": f"{PKI}/front-proxy-ca.crt",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-username-headers": "X-Remote-User",
        "secure-port": str(API_PORT),
        "service-account-issuer": f"https://kubernetes.default.svc.{cluster.cluster_dns_domain}",
        "service-account-key-file": f"{PKI}/sa.pub",
        "service-account-signing-key-file": f"{PKI}/sa.key",
        "service-cluster-ip-range": cluster.service_cluster_ip_range,
        # Otherwise open watches hold up every shutdown for a minute.
        "shutdown-watch-termination-grace-period": "1s",
        "tls-cert-file": f"{PKI}/apiserver.crt",
        "tls-private-key-file": f"{PKI}/apiserver.key",
    }
    if cluster.is_ipv6:
        flags["bind-address"] = "::"
    if "events" in cluster_names(cluster):
        flags["etcd-servers-overrides"] = f"/events#https://127.0.0.1:{CLIENT_PORTS['events']}"
    return flags


def _authentication(cluster: ClusterSpec) -> dict[str, Any]:
    """Return the AuthenticationConfiguration.

    Only this file can limit anonymous access by path, and it rules out the `--oidc-*` flags.
    """
    desired = cluster.kube_api_server
    anonymous: dict[str, Any] = {"enabled": desired.anonymous_auth is not False}
    if desired.anonymous_auth is None:
        anonymous["conditions"] = [{"path": path} for path in ("/healthz", "/livez", "/readyz")]
    return {
        "apiVersion": "apiserver.config.k8s.io/v1beta1",
        "kind": "AuthenticationConfiguration",
        "anonymous": anonymous,
        "jwt": [_openid_authenticator(cluster)] if desired.oidc_issuer_url else [],
    }


def _openid_authenticator(cluster: ClusterSpec) -> dict[str, Any]:
    """Return what the API server itself makes of the `--oidc-*` flags."""
    desired = cluster.kube_api_server
    issuer: dict[str, Any] = {"url": desired.oidc_issuer_url, "audiences": [desired.oidc_client_id]}
    for asset in cluster.file_assets:
        if asset.path == desired.oidc_ca_file:
            issuer["certificateAuthority"] = asset.data.decode(errors="replace")
    claim = desired.oidc_username_claim or "sub"
    prefix = desired.oidc_username_prefix or ("" if claim == "email" else f"{issuer['url']}#")
    mappings = {"username": {"claim": claim, "prefix": "" if prefix == "-" else prefix}}
    if desired.oidc_groups_claim:
        mappings["groups"] = {
            "claim": desired.oidc_groups_claim,
            "prefix": desired.oidc_groups_prefix or "",
        }
    required = (rule.partition("=") for rule in desired.oidc_required_claim or ())
    return {
        "issuer": issuer,
        "claimMappings": mappings,
        "claimValidationRules": [
            {"claim": name, "requiredValue": value} for name, _, value in required
        ],
    }


def _certificates(cluster: ClusterSpec, cloud: CloudSettings) -> list[Certificate]:
    names = [
        "${name}",
        "kubernetes",
        "kubernetes.default",
        "kubernetes.default.svc",
        f"kubernetes.default.svc.{cluster.cluster_dns_domain}",
        api_service_address(cluster),
        "${address}",
        "127.0.0.1",
        cloud.api_host,
        *cloud.api_names,
        *cluster.additional_sans,
    ]
    return [
        Certificate(
            "apiserver",
            "kubernetes",
            "kube-apiserver",
            ["server"],
            names=list(dict.fromkeys(names)),
        ),
        Certificate("apiserver-kubelet-client", "kubernetes", KUBELET_CLIENT, ["client"]),
        Certificate("apiserver-etcd-client", "etcd", "kube-apiserver-etcd-client", ["client"]),
        Certificate("front-proxy-client", "front-proxy", "front-proxy-client", ["client"]),
    ]
