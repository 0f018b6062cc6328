"""The values of cert-manager's chart."""

from __future__ import annotations

from collections.abc import Mapping

from kubewright.addons.chart import AddOnContext, Chart, Values
from kubewright.addons.sources import CERT_MANAGER
from kubewright.addons.values import spelled

# The webhook does not start with a gate that only the controller knows.
_WEBHOOK_GATES = ("LiteralCertificateSubject", "NameConstraints", "OtherNames")


def cert_manager(context: AddOnContext) -> Chart | None:
    name, spec = "cert-manager", context.spec.cert_manager
    if not installs_cert_manager(context):
        return None
    shared = {gate: on for gate, on in spec.feature_gates.items() if gate in _WEBHOOK_GATES}
    values: Values = {
        "fullnameOverride": name,
        "serviceAccount": {"name": name},
        "crds": {"enabled": True},
        "global": {"priorityClassName": "system-cluster-critical"},
        "featureGates": _gates(spec.feature_gates),
        "webhook": {"featureGates": _gates(shared)},
        "dns01RecursiveNameservers": ",".join(spec.nameservers),
    }
    if spec.default_issuer:
        values["ingressShim"] = {
            "defaultIssuerName": spec.default_issuer,
            "defaultIssuerKind": "ClusterIssuer",
            "defaultIssuerGroup": "cert-manager.io",
        }
    return CERT_MANAGER.configured(context, values)


def installs_cert_manager(context: AddOnContext) -> bool:
    return context.spec.cert_manager.enabled and context.spec.cert_manager.managed


def _gates(gates: Mapping[str, bool]) -> str:
    return ",".join(f"{gate}={spelled(gates[gate])}" for gate in sorted(gates))
