"""Settings that the API server rejects at startup."""

import re
from collections.abc import Iterator

from kubewright.errors import Problem
from kubewright.spec.model.components.api_server import KubeAPIServer
from kubewright.spec.model.values import describe
from kubewright.spec.validation.startup import gates
from kubewright.spec.validation.startup.settings import Settings

_Server = Settings[KubeAPIServer]
_NEED_CONFIG = ("EventRateLimit", "ImagePolicyWebhook")
_API_CLASSES = ("api/all", "api/ga", "api/beta", "api/alpha")
_CORE_API = "(api/)?v1(/.*)?|api/legacy"
_GO_BOOLEAN = "1|t|T|true|True|TRUE|0|f|F|false|False|FALSE"
# With these gates on, the server uses a resource whose API is off by default in these minor
# versions, and is never ready without it.
_NEEDED_APIS = (
    ("CoordinatedLeaderElection", (32,), "coordination.k8s.io/v1alpha2/leasecandidates"),
    ("CoordinatedLeaderElection", range(33, 37), "coordination.k8s.io/v1beta1/leasecandidates"),
    ("DynamicResourceAllocation", (32, 33), "resource.k8s.io/v1beta1/resourceslices"),
    ("GenericWorkload", (36,), "scheduling.k8s.io/v1alpha2/workloads"),
    ("MultiCIDRServiceAllocator", (32,), "networking.k8s.io/v1beta1/servicecidrs"),
    (
        "MutatingAdmissionPolicy",
        (32, 33),
        "admissionregistration.k8s.io/v1alpha1/mutatingadmissionpolicies",
    ),
    (
        "MutatingAdmissionPolicy",
        (34, 35),
        "admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies",
    ),
    ("PodCertificateRequest", (34,), "certificates.k8s.io/v1alpha1/podcertificaterequests"),
    ("PodCertificateRequest", (35, 36), "certificates.k8s.io/v1beta1/podcertificaterequests"),
    ("StorageVersionAPI", range(32, 37), "internal.apiserver.k8s.io/v1alpha1/storageversions"),
)


def check(settings: _Server) -> Iterator[Problem]:
    """Report what kube-apiserver would reject."""
    yield from _check_admission(settings)
    yield from _check_runtime_config(settings)
    yield from _check_needed_apis(settings)
    yield from _check_authentication(settings)
    yield from _check_headers(settings)
    yield from _check_limits(settings)


def _check_admission(settings: _Server) -> Iterator[Problem]:
    written = settings.values.dump()
    for key in ("enableAdmissionPlugins", "appendAdmissionPlugins", "disableAdmissionPlugins"):
        for index, entry in enumerate(written.get(key, ())):
            enables = key != "disableAdmissionPlugins"
            for name in entry.split(","):
                path = (key, index)
                yield from settings.missing("admission-plugin", name, "admission plugin", path)
                if enables and name in _NEED_CONFIG and "admissionControlConfigFile" not in written:
                    fix = (
                        "Configure it in a file asset, and name that in admissionControlConfigFile."
                    )
                    yield settings.problem(path, f"{name} needs a configuration", fix)


def _check_runtime_config(settings: _Server) -> Iterator[Problem]:
    config = settings.values.runtime_config
    for key, value in config.items():
        path = ("runtimeConfig", key)
        if not re.fullmatch("true|false" if key in _API_CLASSES else _GO_BOOLEAN, value):
            yield settings.problem(path, f"cannot be {describe(value)}", "Write true or false.")
        if key in _API_CLASSES or re.fullmatch(_CORE_API, key):
            continue
        if parts := re.fullmatch(r"([^/]*/[^/]+)(/[^/A-Z]+)?", key):
            yield from settings.missing("api", parts[1], "API version", path)
        else:
            fix = "Write group/version, or group/version/resource with the resource in lower case."
            yield settings.problem(path, "is not an API version", fix)
    # The first of these that is set decides.
    deciding = [
        key for key in ("flowcontrol.apiserver.k8s.io/v1", "api/ga", "api/all") if key in config
    ]
    if deciding and config[deciding[0]] == "false":
        message = "turns off flowcontrol.apiserver.k8s.io/v1, which the API server needs"
        yield settings.problem(("runtimeConfig", deciding[0]), message, "Remove it.")


def _check_needed_apis(settings: _Server) -> Iterator[Problem]:
    server = settings.values
    disabled_plugins = ",".join(server.disable_admission_plugins).split(",")
    for gate, minors, resource in _NEEDED_APIS:
        # MutatingAdmissionPolicy is watched by the admission plugin of that name.
        if (
            settings.minor not in minors
            or not gates.enabled(settings, gate)
            or gate in disabled_plugins
        ):
            continue
        api = resource.rpartition("/")[0]
        # The most specific key that is set decides.
        keys = (resource, api, "api/alpha" if "alpha" in api else "api/beta", "api/all")
        values = [server.runtime_config[key] for key in keys if key in server.runtime_config]
        if not values or values[0].lower() not in ("1", "t", "true"):
            yield settings.problem(
                ("featureGates", gate) if gate in server.feature_gates else "featureGates",
                f"in Kubernetes 1.{settings.minor}, {gate} needs the API {api}, "
                "without which kube-apiserver would never be ready",
                f'Set runtimeConfig: {{{api}: "true"}}, or turn the gate off.',
            )


def _check_authentication(settings: _Server) -> Iterator[Problem]:
    server = settings.values
    for gate in ("StructuredAuthenticationConfiguration", "AnonymousAuthConfigurableEndpoints"):
        reason = "Kubewright configures the API server with an AuthenticationConfiguration"
        yield from gates.keep_on(settings, gate, reason)
    modes = (server.authorization_mode or "").split(",")
    if len(set(modes)) < len(modes):
        yield settings.problem("authorizationMode", "repeats a mode", "List each mode once.")
    claims = [rule.partition("=")[0] for rule in server.oidc_required_claim]
    if len(set(claims)) < len(claims):
        yield settings.problem("oidcRequiredClaim", "repeats a claim", "List each claim once.")
    if issuer := server.oidc_issuer_url:
        if "@" in issuer.split("/")[2]:
            message = "cannot hold a user name or password"
            yield settings.problem("oidcIssuerURL", message, "Remove the part up to the @.")
        if issuer in (server.service_account_issuer, *server.additional_service_account_issuers):
            message = "is also an issuer of service account tokens"
            yield settings.problem("oidcIssuerURL", message, "Use a different URL for each.")
    for asset in settings.manifest.cluster.file_assets:
        if asset.path == server.oidc_ca_file and b"-----BEGIN CERTIFICATE-----" not in asset.data:
            fix = "Put the issuer's CA certificate into that file asset, in PEM format."
            yield settings.problem("oidcCAFile", f"{asset.path} holds no certificate", fix)


def _check_headers(settings: _Server) -> Iterator[Problem]:
    for index, directive in enumerate(settings.values.strict_transport_security_directives):
        if not re.fullmatch("includeSubDomains|preload|max-age=[^=]*", directive):
            yield settings.problem(
                ("strictTransportSecurityDirectives", index),
                f"{describe(directive)} is not a directive",
                "Use max-age=SECONDS, includeSubDomains or preload, each as its own entry.",
            )
    for index, origin in enumerate(settings.values.cors_allowed_origins):
        anchored = re.search(r"\^|//", origin) and re.search("[$:]", origin)
        if not anchored or not _is_go_regex(origin):
            yield settings.problem(
                ("corsAllowedOrigins", index),
                f"{describe(origin)} is not a regular expression that anchors both ends of a host",
                r"Write it like //example\.com(:|$), in Go's syntax.",
            )


def _is_go_regex(pattern: str) -> bool:
    """Return whether Go would compile this.

    Python's engine is used, without what Go lacks or adds.
    """
    plain = re.sub(r"\\.|\[:\w+:\]", "x", pattern)
    try:
        re.compile(re.sub(r"\(\?(<\w+>|[imsU-]+:)|\(\?[imsU-]+(?=\))", "(", plain))
    except re.error:
        return False
    return not re.search(r"\(\?<?[=!]", plain)


def _check_limits(settings: _Server) -> Iterator[Problem]:
    server = settings.values
    if server.max_requests_inflight == server.max_mutating_requests_inflight == 0:
        message = "cannot be 0 together with maxMutatingRequestsInflight"
        yield settings.problem("maxRequestsInflight", message, "Raise or remove one of them.")
    for index, size in enumerate(
        server.watch_cache_sizes if server.watch_cache is not False else ()
    ):
        if not re.fullmatch(r"[^#]*#\+?[0-9]+", size):
            message = f"{describe(size)} is not a resource and a size"
            yield settings.problem(("watchCacheSizes", index), message, "Write it like secrets#0.")
    if server.audit_webhook_config_file and server.audit_webhook_mode in (None, "batch"):
        keys = ["auditWebhookBatchBufferSize", "auditWebhookBatchMaxSize"]
        if server.audit_webhook_batch_throttle_enable is not False:
            keys += ["auditWebhookBatchThrottleQps", "auditWebhookBatchThrottleBurst"]
        for key in keys:
            if server.dump().get(key) == 0:
                yield settings.problem(key, "cannot be 0", "Use more than 0, or remove it.")
