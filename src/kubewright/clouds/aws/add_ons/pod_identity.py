"""Define the pod identity webhook, which gives each pod its service account's IRSA role."""

from __future__ import annotations

import json

from kubewright.addons.chart import SYSTEM
from kubewright.addons.rbac import binding, cluster_role
from kubewright.addons.values import resources
from kubewright.addons.workloads import in_system, labels, private_ca, workload
from kubewright.clouds.aws.add_ons.context import AwsAddOnContext
from kubewright.kube.client import Object

IMAGE = "public.ecr.aws/eks/amazon-eks-pod-identity-webhook:v0.6.17"
# The webhook reads only the ConfigMap of this name.
_NAME = "pod-identity-webhook"
_PORT = 8443
_READ = ("get", "list", "watch")
# The webhook itself needs the pods of these, so they must start without it.
_NEEDED_FIRST = [SYSTEM, "calico-system", "cert-manager", "tigera-operator"]


def webhook(context: AwsAddOnContext) -> list[Object]:
    spec = context.spec.pod_identity_webhook
    if not spec.enabled:
        return []
    roles = {
        account: {"RoleARN": arn, "Audience": "sts.amazonaws.com", "UseRegionalSTS": True}
        for account, arn in context.service_account_roles.items()
    }
    service = {"selector": labels(_NAME), "ports": [{"port": 443, "targetPort": _PORT}]}
    certificate = {
        "secretName": _NAME,
        "dnsNames": [f"{_NAME}.{SYSTEM}.svc"],
        "issuerRef": {"name": _NAME},
    }
    budget = {"maxUnavailable": 1, "selector": {"matchLabels": labels(_NAME)}}
    return [
        *workload("Deployment", _NAME, _pod(context.region), replicas=spec.replicas),
        *_permissions(),
        *private_ca(_NAME),
        in_system("v1", "ConfigMap", _NAME, data={"config": json.dumps(roles, sort_keys=True)}),
        in_system("v1", "Service", _NAME, spec=service),
        in_system("cert-manager.io/v1", "Certificate", _NAME, spec=certificate),
        in_system("policy/v1", "PodDisruptionBudget", _NAME, spec=budget),
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {
                "name": _NAME,
                "annotations": {"cert-manager.io/inject-ca-from": f"{SYSTEM}/{_NAME}"},
            },
            "webhooks": [_hook("pods", "NotIn", "Fail"), _hook("system-pods", "In", "Ignore")],
        },
    ]


def _pod(region: str) -> Object:
    container = {
        "name": "webhook",
        "image": IMAGE,
        "command": ["/webhook"],
        "args": [
            "--in-cluster=false",
            f"--port={_PORT}",
            f"--namespace={SYSTEM}",
            "--watch-config-map",
            "--sts-regional-endpoint",
            f"--aws-default-region={region}",
            # A pod is often created right after its service account.
            "--service-account-lookup-grace-period=100ms",
        ],
        "resources": resources("10m", "32Mi"),
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": _PORT, "scheme": "HTTPS"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "runAsUser": 65534,
        },
        "volumeMounts": [{"name": "tls", "mountPath": "/etc/webhook/certs", "readOnly": True}],
    }
    apart = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": labels(_NAME)},
    }
    return {
        "priorityClassName": "system-cluster-critical",
        "containers": [container],
        "topologySpreadConstraints": [apart],
        "volumes": [{"name": "tls", "secret": {"secretName": _NAME}}],
    }


def _permissions() -> list[Object]:
    group, account = "rbac.authorization.k8s.io", {"name": _NAME, "namespace": SYSTEM}
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": list(_READ)}
    role = {"apiGroup": group, "kind": "Role", "name": _NAME}
    subjects = [{"kind": "ServiceAccount", **account}]
    return [
        cluster_role(_NAME, ("", ["serviceaccounts"], _READ)),
        binding(_NAME, _NAME, kind="ServiceAccount", **account),
        in_system(f"{group}/v1", "Role", _NAME, rules=[rule]),
        in_system(f"{group}/v1", "RoleBinding", _NAME, roleRef=role, subjects=subjects),
    ]


def _hook(name: str, operator: str, on_failure: str) -> Object:
    namespaces = {
        "key": "kubernetes.io/metadata.name",
        "operator": operator,
        "values": _NEEDED_FIRST,
    }
    not_skipped = {"key": "eks.amazonaws.com/skip-pod-identity-webhook", "operator": "DoesNotExist"}
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    return {
        "name": f"{name}.{_NAME}.amazonaws.com",
        "failurePolicy": on_failure,
        "clientConfig": {"service": {"name": _NAME, "namespace": SYSTEM, "path": "/mutate"}},
        "namespaceSelector": {"matchExpressions": [namespaces]},
        "objectSelector": {"matchExpressions": [not_skipped]},
        "rules": [{"operations": ["CREATE"], **pods}],
        "sideEffects": "None",
        # This release of the webhook answers in no later version.
        "admissionReviewVersions": ["v1beta1"],
    }
