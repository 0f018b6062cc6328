"""Define the AWS IAM Authenticator, and what an API server needs to call it."""

from __future__ import annotations

from kubewright.addons.chart import SYSTEM
from kubewright.addons.rbac import binding, cluster_role
from kubewright.addons.values import CONTROL_PLANE, flags, resources
from kubewright.addons.workloads import workload
from kubewright.clouds.aws.add_ons.context import AwsAddOnContext
from kubewright.kube.client import Object
from kubewright.node.config.labels import API_SERVER_LABEL
from kubewright.node.config.machine import ETC, PKI, Certificate
from kubewright.node.config.parts import Parts, json_file
from kubewright.spec.model.aws.authentication import IamAuthenticator

IMAGE = "public.ecr.aws/eks-distro/kubernetes-sigs/aws-iam-authenticator:v0.6.20-eks-1-30-7"
WEBHOOK_CONFIG = f"{ETC}/aws-iam-authenticator.conf"
_NAME = "aws-iam-authenticator"
_GROUP = "iamauthenticator.k8s.aws"
_PLURAL = "iamidentitymappings"
_PORT = 21362
_STATE = f"/var/{_NAME}"


def machine_parts() -> Parts:
    """Return its serving certificate, and the kubeconfig with which the API server calls it."""
    server = {
        "server": f"https://127.0.0.1:{_PORT}/authenticate",
        "certificate-authority": f"{PKI}/ca.crt",
    }
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": _NAME, "cluster": server}],
        "users": [{"name": "api-server", "user": {}}],
        "contexts": [{"name": _NAME, "context": {"cluster": _NAME, "user": "api-server"}}],
        "current-context": _NAME,
    }
    certificate = Certificate(_NAME, "kubernetes", _NAME, ["server"], names=["127.0.0.1"])
    return Parts([json_file(WEBHOOK_CONFIG, kubeconfig)], certificates=[certificate])


def authenticator(context: AwsAddOnContext) -> list[Object]:
    if not (spec := context.spec.authentication.aws):
        return []
    rules = (
        (_GROUP, [_PLURAL], ("get", "list", "watch")),
        (_GROUP, [f"{_PLURAL}/status"], ("patch", "update")),
        ("", ["events"], ("create", "patch", "update")),
        ("", ["configmaps"], ("get", "list", "watch")),
    )
    mappings = (
        {
            "apiVersion": f"{_GROUP}/v1alpha1",
            "kind": "IAMIdentityMapping",
            "metadata": {"name": f"iam-identity-mapping-{index}"},
            "spec": mapping.dump(),
        }
        for index, mapping in enumerate(spec.identity_mappings)
    )
    return [
        _crd(),
        cluster_role(_NAME, *rules),
        binding(_NAME, _NAME, kind="ServiceAccount", name=_NAME, namespace=SYSTEM),
        *workload("DaemonSet", _NAME, _pod(context, spec)),
        *mappings,
    ]


def _pod(context: AwsAddOnContext, spec: IamAuthenticator) -> Object:
    reads_file = "MountedFile" in spec.backend_mode
    settings = {
        "backend-mode": spec.backend_mode,
        "cluster-id": spec.cluster_id or (None if reads_file else context.name),
        "config": f"/etc/{_NAME}/config.yaml" if reads_file else None,
        "kubeconfig-pregenerated": True,
        "partition": context.partition,
        "state-dir": _STATE,
    }
    # Only its own two files: the directory also holds the key of the cluster's CA.
    volumes: dict[str, Object] = {
        f"{_STATE}/{name}.pem": {
            "name": name,
            "hostPath": {"path": f"{PKI}/{_NAME}.{suffix}", "type": "File"},
        }
        for name, suffix in (("cert", "crt"), ("key", "key"))
    }
    if reads_file:
        volumes[f"/etc/{_NAME}"] = {"name": "config", "configMap": {"name": _NAME}}
    variables = {"AWS_REGION": context.region, **context.proxy_variables}
    container = {
        "name": _NAME,
        "image": spec.image or IMAGE,
        "args": ["server", *flags(settings)],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "resources": resources(
            spec.cpu_request, spec.memory_request, spec.cpu_limit, spec.memory_limit
        ),
        "livenessProbe": {
            "httpGet": {"host": "127.0.0.1", "port": _PORT, "path": "/healthz", "scheme": "HTTPS"}
        },
        # Only root may read the key.
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "runAsUser": 0,
        },
        "volumeMounts": [
            {"name": volume["name"], "mountPath": path, "readOnly": True}
            for path, volume in volumes.items()
        ],
    }
    place: Object = {"nodeSelector": {CONTROL_PLANE: ""}}
    if context.has_api_server_groups:
        roles = ({"key": key, "operator": "Exists"} for key in (CONTROL_PLANE, API_SERVER_LABEL))
        terms = {"nodeSelectorTerms": [{"matchExpressions": [each]} for each in roles]}
        rule = {"requiredDuringSchedulingIgnoredDuringExecution": terms}
        place = {"affinity": {"nodeAffinity": rule}}
    return {
        "priorityClassName": "system-node-critical",
        "hostNetwork": True,
        **place,
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": list(volumes.values()),
    }


def _crd() -> Object:
    text = {"type": "string"}
    spec = {"arn": text, "username": text, "groups": {"type": "array", "items": text}}
    properties = {
        "spec": {"type": "object", "required": ["arn", "username"], "properties": spec},
        "status": {"type": "object", "properties": {"canonicalARN": text, "userID": text}},
    }
    version = {
        "name": "v1alpha1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
    }
    names = {"kind": "IAMIdentityMapping", "plural": _PLURAL}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{_PLURAL}.{_GROUP}"},
        "spec": {"group": _GROUP, "scope": "Cluster", "names": names, "versions": [version]},
    }
