"""Some of kOps' own manifests, which between them use most features. tests/long has them all."""

from pathlib import Path

import pytest

from tests.clouds.aws.kops_fixtures import (
    assert_applies_settles_and_deletes,
    generated_with_kops_labels,
    take,
)
from tests.clouds.aws.terraform import validate
from tests.spec.samples import needs_shared

pytestmark = [pytest.mark.slow, needs_shared]
ACCEPTED = """compress externallb external_dns_irsa ha many-addons-ccm-irsa minimal-longclustername
    mixed_instances_spot private-shared-ip private-shared-subnet privatecalico privatecilium-eni
    privatedns1 privateflannel shared_vpc unmanaged additionalobjects apiservernodes karpenter
    minimal-ipv6-calico minimal-warmpool nvidia privatekindnet shared_vpc_ipv6"""
REFUSED = {
    "complex": "spec.serviceOIDCProvider: cannot be set",
    "public-jwks-apiserver": "has no feature gate ServiceAccountIssuerDiscovery",
}


@pytest.mark.parametrize("name", ACCEPTED.split())
def test_it_applies_plans_nothing_more_and_deletes_to_nothing(aws, kw, name):
    assert_applies_settles_and_deletes(aws, kw, take(aws, name))


@pytest.mark.parametrize("name", REFUSED)
def test_one_that_is_refused_names_convert_and_then_applies(aws, kw, name):
    cluster = take(aws, name)
    error = kw.refuses("apply -f c.yaml --yes")
    assert REFUSED[name] in error
    assert "`kubewright convert -f FILE`" in error
    Path("c.yaml").write_text(kw("convert -f c.yaml"))
    assert_applies_settles_and_deletes(aws, kw, cluster)


@pytest.mark.binaries
def test_their_terraform_is_valid_and_has_kops_resources(aws, kw, tmp_path):
    modules = []
    for name in ACCEPTED.split():
        aws.reset()
        take(aws, name)
        modules.append(generated_with_kops_labels(aws, kw, name))
    validate(tmp_path, modules)
