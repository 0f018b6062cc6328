"""Check the add-ons that need one another, or a setting elsewhere in the spec."""

from __future__ import annotations

from kubewright.errors import FieldPath
from kubewright.spec.validation.checks.draft import Draft

_CILIUM = ("spec", "networking", "cilium")
_FIRST_ID_THAT_BREAKS_ENI = 128


def check_add_ons(draft: Draft) -> None:
    cluster, spec = draft.cluster, draft.cluster.spec
    cilium = spec.networking.cilium
    with_certificates: dict[FieldPath, object] = {
        ("spec", "podIdentityWebhook"): spec.pod_identity_webhook.enabled,
        (*_CILIUM, "hubble"): cilium and cilium.hubble.enabled,
    }
    for path in (path for path, enabled in with_certificates.items() if enabled):
        if cluster.is_valid("spec", "certManager") and not spec.cert_manager.enabled:
            fix = "Set certManager.enabled, with `managed: false` if you install it yourself."
            cluster.report(path, "gets its certificates from cert-manager", fix)
    if cilium and cilium.ingress.enabled and not cilium.enable_l7_proxy:
        cluster.report((*_CILIUM, "ingress"), "needs enableL7Proxy", "Set that to true.")
    if cilium and cilium.ipam == "eni" and (cilium.cluster_id or 0) >= _FIRST_ID_THAT_BREAKS_ENI:
        message = "makes Cilium drop traffic that policies allow, with `ipam: eni`"
        cluster.report((*_CILIUM, "clusterID"), message, "Use a number below 128.")
    if spec.assets.container_registry and spec.networking.calico is not None:
        message = "cannot be set with Calico, whose operator chooses its images' names"
        cluster.report(("spec", "assets", "containerRegistry"), message, "Use containerProxy.")
    dns = spec.kube_dns
    if dns.external_core_file and (dns.stub_domains or dns.upstream_nameservers):
        message = "replaces the whole Corefile, so stubDomains and upstreamNameservers do nothing"
        cluster.warn(("spec", "kubeDNS", "externalCoreFile"), message, "Write them into it.")
    for domain in (domain for domain, servers in dns.stub_domains.items() if not servers):
        path = ("spec", "kubeDNS", "stubDomains", domain)
        cluster.report(path, "has no servers", "List their addresses, or remove it.")
