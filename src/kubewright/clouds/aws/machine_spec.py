"""Add EC2's settings to the configuration of a host with systemd."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace
from typing import Any

from kubewright.clouds.aws.add_ons import authenticator
from kubewright.clouds.aws.model.context import ModelContext, api_balancer, api_name
from kubewright.clouds.aws.model.gpus import DRIVER_BRANCH, with_gpus
from kubewright.clouds.aws.model.groups import hardware, instance_requirements
from kubewright.clouds.aws.model.karpenter import UNREGISTERED
from kubewright.clouds.aws.pod_enis import eni_files
from kubewright.node.config.cloud_settings import CloudSettings
from kubewright.node.config.machine import (
    BIN,
    ETC,
    MachineConfig,
)
from kubewright.node.config.parts import Parts, json_file
from kubewright.node.host.machine_config import host_config, host_settings
from kubewright.node.host.publishing import ADMITS_MORE_ROLES, READS_STORE_KEY
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.roles import Role

_ECR_PROVIDER = "ecr-credential-provider"
_TIME_SYNC_SERVICE = "169.254.169.123"
VERSIONS = {_ECR_PROVIDER: "1.37.0", DRIVER_BRANCH: "580"}


def machine_config(context: ModelContext, name: str) -> MachineConfig:
    group = context.manifest.groups[name]
    if group.role is Role.BASTION:
        return MachineConfig(False, {}, {}, [], [], [], _settings(context, name))
    extra = Parts(eni_files(context.spec)) + _registry_login(context)
    if group.role.serves_api and context.spec.authentication.aws:
        extra += authenticator.machine_parts()
    group = with_gpus(context, group)
    if group.uses_karpenter:
        group = group.model_copy(update={"taints": [*group.taints, UNREGISTERED]})
    manifest = replace(context.manifest, groups=context.manifest.groups | {name: group})
    config = host_config(manifest, name, _cloud_settings(context, group), extra)
    return replace(config, settings=config.settings | _settings(context, name))


def _settings(context: ModelContext, name: str) -> dict[str, Any]:
    group = context.manifest.groups[name]
    # An edit to a list of types must not change the digest. The fleet checks each machine's type.
    types = context.aws_status.launched_types.get(name, group.machine_types)
    parts = json.dumps([each.dump() for each in group.additional_user_data]).encode()
    found = {
        **json.loads(json.dumps(hardware(context, group), default=str)),
        "subnets": sorted(each.name for each in context.spec.subnets_of(group)),
        "InstanceType": types[0],
        "instanceTypes": sorted(types),
        "userData": hashlib.sha256(parts).hexdigest()[:12],
    }
    optional: dict[str, object] = {"instanceRequirements": instance_requirements(group)}
    if group.role is not Role.BASTION:
        found["podsUseEnis"] = context.spec.pods_use_enis
        optional["proxy"] = {k: v for k, v in context.proxy_variables.items() if k.islower()}
    if group.role is Role.CONTROL_PLANE:
        optional["readsStoreKey"] = context.aws_status.agent_level >= READS_STORE_KEY
        optional["backupCopy"] = context.spec.backup_copy_url(context.store_url)
        # So that a control plane with an older agent is replaced.
        optional["admitsMoreRoles"] = context.aws_status.agent_level >= ADMITS_MORE_ROLES
        # The agent that runs there rewrites the add-ons' images.
        optional["imageMirror"] = (
            context.spec.assets.container_proxy or context.spec.assets.container_registry
        )
    if group.role is Role.API_SERVER:
        optional["identity"] = context.instance_profile(group)
    if pool := context.spec.warm_pool_of(group):
        optional["warmImages"] = pool.additional_images
    found |= {key: value for key, value in optional.items() if value}
    if group.role.serves_api and api_balancer(context.spec):
        found["loadBalancer"] = context.names.balancer("api")
    elif group.role is Role.CONTROL_PLANE:
        private = context.spec.dns_type == "Private"
        found["record"] = {
            "zone": context.zone_id,
            "name": api_name(context.manifest),
            "private": private,
        }
    return found


def _cloud_settings(context: ModelContext, group: InstanceGroupSpec) -> CloudSettings:
    spec, in_vpc = context.spec, context.spec.pods_use_enis
    host = host_settings(spec, group, context.status.versions)
    versions, kubelet = dict(host.versions), dict(host.kubelet_config)
    flags: dict[str, dict[str, str]] = {
        "kubelet": {"cloud-provider": "external"},
        "kube-controller-manager": {
            "allocate-node-cidrs": json.dumps(not (in_vpc or spec.is_ipv6))
        },
        "kube-apiserver": {"service-account-issuer": context.issuer} if context.issuer else {},
        "kube-proxy": {"conntrack-max-per-core": "131072"},
    }
    if in_vpc:
        # No one CIDR holds every pod, and kube-proxy would masquerade those outside it.
        flags["kube-proxy"]["cluster-cidr"] = ""
        kubelet["maxPods"] = min(
            110, *(context.aws_status.max_pods[t] for t in group.machine_types)
        )
    if spec.iam.allow_container_registry:
        versions[_ECR_PROVIDER] = context.status.versions[_ECR_PROVIDER]
        flags["kubelet"]["image-credential-provider-bin-dir"] = BIN
        flags["kubelet"]["image-credential-provider-config"] = f"{ETC}/registry-login.json"
    if spec.authentication.aws:
        flags["kube-apiserver"]["authentication-token-webhook-config-file"] = (
            authenticator.WEBHOOK_CONFIG
        )
    names = [api_name(context.manifest), spec.master_internal_name]
    if api_balancer(spec):
        names.append("${load_balancer}")
    return replace(
        host,
        api_names=list(filter(None, names)),
        versions=versions,
        flags=flags,
        templates={"kubelet": ["--provider-id=aws:///${zone}/${name}"]},
        kubelet_config=kubelet,
        time_server=_TIME_SYNC_SERVICE,
    )


def _registry_login(context: ModelContext) -> Parts:
    if not context.spec.iam.allow_container_registry:
        return Parts()
    provider = {
        "name": _ECR_PROVIDER,
        "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
        "matchImages": [f"*.dkr.{kind}.*.{context.domain}" for kind in ("ecr", "ecr-fips")],
        "defaultCacheDuration": "12h",
    }
    config = {"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig"}
    return Parts([json_file(f"{ETC}/registry-login.json", {**config, "providers": [provider]})])
