"""The kubeAPIServer section."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from kubewright.errors import Invalid
from kubewright.spec.model.components.component import Flag
from kubewright.spec.model.components.shared import (
    ADDRESSES,
    CIDRS,
    CLOUD,
    CREDENTIALS,
    POD_SETTINGS,
    REMOVED,
    ComponentWithRequests,
    LogFormat,
    MapPart,
    Switches,
    TlsVersion,
)
from kubewright.spec.model.section import option, refuse
from kubewright.spec.model.values import (
    Boolean,
    Count,
    Duration,
    HttpsUrl,
    NodePath,
    Number,
    Text,
    Word,
    choose,
    describe,
    matching,
    to_number,
)

_AUTHORIZERS = ("Node", "RBAC", "Webhook", "AlwaysDeny")


def _check_authorizers(text: str) -> str:
    modes = text.split(",")
    if not {"Node", "RBAC"} <= set(modes) or "AlwaysAllow" in modes:
        message = "must hold Node and RBAC, and not AlwaysAllow: the cluster's safety rests on them"
        raise Invalid(message, "Write Node,RBAC or Node,Webhook,RBAC.")
    for mode in modes:
        if mode not in _AUTHORIZERS:
            raise Invalid(f"{describe(mode)} is not a usable mode", choose(mode, _AUTHORIZERS))
    return text


def _check_port_range(text: str) -> str:
    match = re.fullmatch("([0-9]{1,5})-([0-9]{1,5})", text)
    if not match or not 0 < int(match[1]) <= int(match[2]) <= 65535:
        raise Invalid(f"{describe(text)} is not a range of ports", "Write it like 30000-32767.")
    return text


Authorizers = Annotated[Text, AfterValidator(_check_authorizers)]
PortRange = Annotated[Text, AfterValidator(_check_port_range)]
Claim = Annotated[Text, matching("[^=]+=.*", "a claim and its value", "Write claim=value.")]
AddressType = Literal["Hostname", "InternalDNS", "InternalIP", "ExternalDNS", "ExternalIP"]
AuditMode = Literal["batch", "blocking", "blocking-strict"]
GoawayChance = Annotated[float, Field(ge=0, le=0.02), BeforeValidator(to_number)]


class KubeAPIServer(ComponentWithRequests):
    log_format: Annotated[LogFormat | None, Flag("logging-format")] = option(
        "The format of the log."
    )
    log_level: Annotated[Count | None, Flag("v")] = option("How much is logged, from 0 upwards.")
    feature_gates: Annotated[Switches, Flag("feature-gates")] = option(
        "Kubernetes features to turn on or off.", {}
    )
    runtime_config: Annotated[dict[MapPart, MapPart], Flag("runtime-config")] = option(
        "API groups and versions to turn on or off.", {}
    )

    allow_privileged: Annotated[Boolean | None, Flag("allow-privileged")] = option(
        "Whether containers may be privileged."
    )
    enable_admission_plugins: Annotated[list[Word], Flag("enable-admission-plugins")] = option(
        "Admission plugins to run besides Kubernetes' defaults.", []
    )
    append_admission_plugins: list[Word] = option(
        "Admission plugins to add to those already enabled.", []
    )
    disable_admission_plugins: Annotated[list[Word], Flag("disable-admission-plugins")] = option(
        "Default admission plugins to turn off.", []
    )
    admission_control_config_file: Annotated[
        NodePath | None, Flag("admission-control-config-file")
    ] = option("The file that configures admission plugins.")
    default_not_ready_toleration_seconds: Annotated[
        Count | None, Flag("default-not-ready-toleration-seconds")
    ] = option("How long pods stay on a node that is not ready.")
    default_unreachable_toleration_seconds: Annotated[
        Count | None, Flag("default-unreachable-toleration-seconds")
    ] = option("How long pods stay on a node that is out of reach.")

    anonymous_auth: Boolean | None = option("Whether requests without credentials are let in.")
    enable_bootstrap_token_auth: Annotated[Boolean | None, Flag("enable-bootstrap-token-auth")] = (
        option("Whether bootstrap tokens count as credentials.")
    )
    token_auth_file: Annotated[NodePath | None, Flag("token-auth-file")] = option(
        "A file of fixed bearer tokens."
    )
    authentication_token_webhook_config_file: Annotated[
        NodePath | None, Flag("authentication-token-webhook-config-file")
    ] = option("The kubeconfig of a service that checks bearer tokens.")
    authentication_token_webhook_cache_ttl: Annotated[
        Duration | None, Flag("authentication-token-webhook-cache-ttl")
    ] = option("How long that service's answers are remembered.")
    oidc_issuer_url: HttpsUrl | None = option(
        "The OpenID Connect issuer whose tokens are accepted.", key="oidcIssuerURL"
    )
    oidc_client_id: Word | None = option(
        "The audience that those tokens must name.", key="oidcClientID"
    )
    oidc_ca_file: NodePath | None = option(
        "The path of the cluster's file asset that holds the issuer's CA.", key="oidcCAFile"
    )
    oidc_username_claim: Word | None = option("The claim that holds the user's name.")
    oidc_username_prefix: Text | None = option(
        "What is put before each user's name; - for nothing."
    )
    oidc_groups_claim: Word | None = option("The claim that holds the user's groups.")
    oidc_groups_prefix: Text | None = option("What is put before each group's name.")
    oidc_required_claim: list[Claim] = option("Claims that a token must have, as claim=value.", [])
    api_audiences: Annotated[list[Word], Flag("api-audiences")] = option(
        "The audiences for which service account tokens are accepted.", []
    )
    service_account_issuer: Annotated[Word | None, Flag("service-account-issuer")] = option(
        "The issuer named in new service account tokens."
    )
    additional_service_account_issuers: list[Word] = option(
        "Other issuers whose service account tokens are still accepted.", []
    )
    service_account_jwks_uri: Annotated[HttpsUrl | None, Flag("service-account-jwks-uri")] = option(
        "The public address of the keys that verify those tokens.", key="serviceAccountJWKSURI"
    )

    authorization_mode: Annotated[Authorizers | None, Flag("authorization-mode")] = option(
        "The authorizers in order, joined by commas, with Node and RBAC among them."
    )
    authorization_webhook_config_file: Annotated[
        NodePath | None, Flag("authorization-webhook-config-file")
    ] = option("The kubeconfig of the service behind the Webhook mode.")
    authorization_webhook_cache_authorized_ttl: Annotated[
        Duration | None, Flag("authorization-webhook-cache-authorized-ttl")
    ] = option("How long a yes from that service is remembered.")
    authorization_webhook_cache_unauthorized_ttl: Annotated[
        Duration | None, Flag("authorization-webhook-cache-unauthorized-ttl")
    ] = option("How long a no from that service is remembered.")

    audit_policy_file: Annotated[NodePath | None, Flag("audit-policy-file")] = option(
        "The file that says which requests are audited."
    )
    audit_log_path: Annotated[Text | None, Flag("audit-log-path")] = option(
        "Where the audit log is written; - for the server's own output."
    )
    audit_log_format: Annotated[Literal["json", "legacy"] | None, Flag("audit-log-format")] = (
        option("The format of the audit log.")
    )
    audit_log_max_age: Annotated[Count | None, Flag("audit-log-maxage")] = option(
        "For how many days old audit logs are kept."
    )
    audit_log_max_backups: Annotated[Count | None, Flag("audit-log-maxbackup")] = option(
        "How many old audit logs are kept."
    )
    audit_log_max_size: Annotated[Count | None, Flag("audit-log-maxsize")] = option(
        "The size in megabytes at which a new audit log is begun."
    )
    audit_webhook_config_file: Annotated[NodePath | None, Flag("audit-webhook-config-file")] = (
        option("The kubeconfig of a service that receives audit events.")
    )
    audit_webhook_mode: Annotated[AuditMode | None, Flag("audit-webhook-mode")] = option(
        "Whether requests wait for their audit events to be sent."
    )
    audit_webhook_initial_backoff: Annotated[
        Duration | None, Flag("audit-webhook-initial-backoff")
    ] = option("The pause before a failed delivery is first retried.")
    audit_webhook_batch_buffer_size: Annotated[
        Count | None, Flag("audit-webhook-batch-buffer-size")
    ] = option("How many audit events may wait to be sent.")
    audit_webhook_batch_max_size: Annotated[Count | None, Flag("audit-webhook-batch-max-size")] = (
        option("The most audit events in one batch.")
    )
    audit_webhook_batch_max_wait: Annotated[
        Duration | None, Flag("audit-webhook-batch-max-wait")
    ] = option("How long a batch may take to fill.")
    audit_webhook_batch_throttle_enable: Annotated[
        Boolean | None, Flag("audit-webhook-batch-throttle-enable")
    ] = option("Whether the rate of batches is limited.")
    audit_webhook_batch_throttle_qps: Annotated[
        Number | None, Flag("audit-webhook-batch-throttle-qps")
    ] = option("The steady rate of batches, per second.")
    audit_webhook_batch_throttle_burst: Annotated[
        Count | None, Flag("audit-webhook-batch-throttle-burst")
    ] = option("How many batches may go in a burst.")

    max_requests_inflight: Annotated[Count | None, Flag("max-requests-inflight")] = option(
        "The most reading requests served at once."
    )
    max_mutating_requests_inflight: Annotated[
        Count | None, Flag("max-mutating-requests-inflight")
    ] = option("The most writing requests served at once.")
    request_timeout: Annotated[Duration | None, Flag("request-timeout")] = option(
        "How long an ordinary request may take."
    )
    min_request_timeout: Annotated[Count | None, Flag("min-request-timeout")] = option(
        "The fewest seconds for which a watch stays open."
    )
    http2_max_streams_per_connection: Annotated[
        Count | None, Flag("http2-max-streams-per-connection")
    ] = option("The most HTTP/2 streams on one connection.")
    goaway_chance: Annotated[GoawayChance | None, Flag("goaway-chance")] = option(
        "The share of requests whose client is told to reconnect, up to 0.02."
    )
    cors_allowed_origins: Annotated[list[Word], Flag("cors-allowed-origins")] = option(
        "Patterns of the web origins that may call the API.", []
    )
    strict_transport_security_directives: Annotated[
        list[Word], Flag("strict-transport-security-directives")
    ] = option("The parts of the Strict-Transport-Security header.", [])
    tls_cipher_suites: Annotated[list[Word], Flag("tls-cipher-suites")] = option(
        "The cipher suites that the server offers.", []
    )
    tls_min_version: Annotated[TlsVersion | None, Flag("tls-min-version")] = option(
        "The oldest TLS version that the server accepts."
    )
    enable_aggregator_routing: Annotated[Boolean | None, Flag("enable-aggregator-routing")] = (
        option("Whether extension APIs are reached at their pods, not their Service.")
    )
    kubelet_preferred_address_types: Annotated[
        list[AddressType], Flag("kubelet-preferred-address-types")
    ] = option("Which of a node's addresses to try for its kubelet, in order.", [])
    service_node_port_range: Annotated[PortRange | None, Flag("service-node-port-range")] = option(
        "The ports that NodePort Services may take."
    )

    storage_backend: Annotated[Literal["etcd3"] | None, Flag("storage-backend")] = option(
        "The kind of database behind the API."
    )
    storage_initialization_timeout: Annotated[
        Duration | None, Flag("storage-initialization-timeout")
    ] = option("How long to wait for storage before reporting ready.")
    compaction_interval: Annotated[Duration | None, Flag("etcd-compaction-interval")] = option(
        "How often etcd's history is trimmed."
    )
    event_ttl: Annotated[Duration | None, Flag("event-ttl")] = option(
        "How long events are kept.", key="eventTTL"
    )
    delete_collection_workers: Annotated[Count | None, Flag("delete-collection-workers")] = option(
        "How many objects of a collection are deleted at once."
    )
    watch_cache: Annotated[Boolean | None, Flag("watch-cache")] = option(
        "Whether watches are served from memory."
    )
    watch_cache_sizes: Annotated[list[Word], Flag("watch-cache-sizes")] = option(
        "Cache settings for single resources, as resource#size.", []
    )
    enable_profiling: Annotated[Boolean | None, Flag("profiling")] = option(
        "Whether profiles are served at /debug/pprof."
    )
    enable_contention_profiling: Annotated[Boolean | None, Flag("contention-profiling")] = option(
        "Whether profiles also cover blocking on locks."
    )

    refused = (
        POD_SETTINGS
        | refuse("env", "the component is a plain process, not a pod")
        | refuse("advertiseAddress bindAddress", ADDRESSES)
        | refuse("securePort", ADDRESSES, use="spec.local.apiPort for the port on the host")
        | refuse("serviceClusterIPRange", CIDRS, use="spec.serviceClusterIPRange")
        | refuse("cloudProvider", CLOUD, use="spec.cloudProvider")
        | refuse(
            "etcdServers etcdServersOverrides", "Kubewright runs etcd", use="spec.etcdClusters"
        )
        | refuse(
            "encryptionProviderConfig",
            "Kubewright writes this file",
            use="the Cluster's encryptionConfig",
        )
        | refuse(
            "authenticationConfigFile",
            "Kubewright writes this file",
            use="anonymousAuth and the oidc fields",
        )
        | refuse(
            "admissionControl",
            "it turns off every plugin that it does not list",
            use="enableAdmissionPlugins and disableAdmissionPlugins",
        )
        | refuse(
            "tlsCertFile tlsPrivateKeyFile",
            CREDENTIALS,
            use="spec.additionalSans for further names",
        )
        | refuse(
            """clientCAFile etcdCaFile etcdCertFile etcdKeyFile kubeletCertificateAuthority
            kubeletClientCertificate kubeletClientKey proxyClientCertFile proxyClientKeyFile
            serviceAccountKeyFile serviceAccountSigningKeyFile""",
            CREDENTIALS,
        )
        | refuse(
            """requestheaderAllowedNames requestheaderClientCAFile requestheaderGroupHeaders
            requestheaderExtraHeaderPrefixes requestheaderUsernameHeaders""",
            "Kubewright sets up the front proxy",
        )
        | refuse(
            """address apiServerCount auditDynamicConfiguration authorizationRbacSuperUser
            basicAuthFile disableBasicAuth etcdQuorumRead experimentalEncryptionProviderConfig
            insecureBindAddress insecurePort""",
            REMOVED,
        )
    )
