"""The block `provider "kops"`, and what it offers."""

from __future__ import annotations

import os

from kubewright.clouds.loading import cloud_class
from kubewright.provider.attributes import REFUSED
from kubewright.provider.kops import sources
from kubewright.provider.kops.arguments import block, only, refusal
from kubewright.provider.kops.cluster import KopsCluster
from kubewright.provider.kops.documents import Translation
from kubewright.provider.kops.group import KopsGroup
from kubewright.provider.kops.shared import Run
from kubewright.provider.kops.updater import KopsUpdater
from kubewright.provider.protocol.handlers import Call
from kubewright.provider.protocol.schema import Attribute, ListOf, Primitive, Schema
from kubewright.provider.protocol.unknown import is_known
from kubewright.provider.protocol.values import Values
from kubewright.provider.settings import STATE_STORE, WithStore

_VARIABLES = {
    "profile": "AWS_PROFILE",
    "region": "AWS_REGION",
    "access_key": "AWS_ACCESS_KEY_ID",
    "secret_key": "AWS_SECRET_ACCESS_KEY",
    "s3_endpoint": "S3_ENDPOINT",
    "s3_region": "S3_REGION",
    "s3_access_key": "S3_ACCESS_KEY_ID",
    "s3_secret_key": "S3_SECRET_ACCESS_KEY",
}
_AWS = block(
    "How to reach AWS, in place of the environment's settings.",
    **{
        name: Attribute(Primitive.STRING, f"As {variable}.", sensitive="secret" in name)
        for name, variable in _VARIABLES.items()
    },
    assume_role=block("A role to act as.", role_arn=Attribute(Primitive.STRING, "Its ARN.")),
    skip_region_check=Attribute(Primitive.BOOL, "It has no effect: no list of regions is kept."),
)
_OPENSTACK = """application_credential_id application_credential_secret auth_url domain_id
    domain_name password project_domain_id project_domain_name project_id project_name region_name
    tenant_id tenant_name username"""
_NO_KLOG = "It has no effect: TF_LOG=info shows the progress."


class Kops(WithStore):
    schema = Schema(
        {
            "state_store": STATE_STORE,
            "aws": _AWS,
            "openstack": block("Not available.", **dict.fromkeys(_OPENSTACK.split(), REFUSED)),
            "klog": block(
                _NO_KLOG, verbosity=block(_NO_KLOG, value=Attribute(Primitive.NUMBER, ""))
            ),
            "feature_flags": Attribute(
                ListOf(Primitive.STRING), "It has no effect: none is needed."
            ),
            "mock": Attribute(Primitive.BOOL, "It must be false."),
        },
        "terraform-provider-kops' resources, built by Kubewright.",
    )

    def __init__(self, release: str) -> None:
        run = Run(Translation(release))
        self.settings = run.settings
        self.resources = {
            "kops_cluster": KopsCluster(run),
            "kops_instance_group": KopsGroup(run),
            "kops_cluster_updater": KopsUpdater(run),
        }
        self.data_sources = {
            "kops_cluster": sources.ClusterSource(run),
            "kops_instance_group": sources.GroupSource(run),
            "kops_cluster_status": sources.Status(run),
            "kops_kube_config": sources.KubeConfig(run),
        }
        self.ephemerals = {}

    def configure(self, call: Call, config: Values) -> None:
        if config.get("mock") is True:
            fix = "Remove it. To try things out, use the local cloud, or set AWS_ENDPOINT_URL."
            raise refusal(("mock",), "cannot be true: there is no mock of AWS in here", fix)
        if any(only(config, "openstack").values()):
            raise refusal(("openstack",), "is not supported", "Use the aws or the local cloud.")
        if not is_known(config.get("aws")):
            self.settings.unknown = "aws block"
            return
        aws = only(config, "aws")
        # Terraform starts a process for each provider block.
        given = {variable: aws.get(name) for name, variable in _VARIABLES.items()}
        if role := only(aws, "assume_role").get("role_arn"):
            # This names the extra to install if AWS' SDK is missing.
            cloud_class("aws")
            from kubewright.store.aws_login import ROLE

            given[ROLE] = role
        if aws.get("access_key"):
            os.environ.pop("AWS_SESSION_TOKEN", None)
        os.environ.update({variable: value for variable, value in given.items() if value})
        super().configure(call, config)
