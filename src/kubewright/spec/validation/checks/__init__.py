"""The rules that span several fields or documents.

A check keeps quiet about anything that rests on a field which has already failed.
"""

from kubewright.spec.validation.checks.add_ons import check_add_ons
from kubewright.spec.validation.checks.aws import check_aws
from kubewright.spec.validation.checks.clouds import check_cloud_fields, check_required_fields
from kubewright.spec.validation.checks.components import check_components
from kubewright.spec.validation.checks.etcd import check_etcd
from kubewright.spec.validation.checks.files import check_files
from kubewright.spec.validation.checks.groups import check_groups
from kubewright.spec.validation.checks.local import check_local
from kubewright.spec.validation.checks.managed import check_managed
from kubewright.spec.validation.checks.network import check_network
from kubewright.spec.validation.checks.services import check_services
from kubewright.spec.validation.checks.ssh import check_ssh

# The first three reject what the others must then skip.
CHECKS = (
    check_cloud_fields,
    check_ssh,
    check_groups,
    check_network,
    check_etcd,
    check_files,
    check_components,
    check_local,
    check_aws,
    check_add_ons,
    check_required_fields,
    check_managed,
    check_services,
)
