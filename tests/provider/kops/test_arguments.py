"""The table of names and forms."""

import pytest

from kubewright.provider.attributes import REFUSED
from kubewright.provider.kops import names
from kubewright.provider.kops.arguments import arguments, is_served, to_data, to_values
from kubewright.provider.kops.documents import Translation
from kubewright.provider.protocol.handlers import Refused
from kubewright.spec.manifest import build
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.section import fields_by_key
from tests.clouds.aws.account import KEY

RELEASES = (names.EARLIER, names.LATEST)
SPEC = {
    "cloudProvider": "aws",
    "DisableSubnetTags": True,
    "subnets": [{"name": "a", "zone": "us-east-1a", "id": "subnet-1"}],
    "etcdClusters": [{"name": "main", "etcdMembers": [{"name": "a", "instanceGroup": "m"}]}],
    "kubelet": {"anonymousAuth": False, "resolvConf": "/etc/a", "cpuCFSQuota": False},
    "externalPolicies": {"node": ["a", "b"]},
    "hooks": [{"name": "a", "disabled": True}],
    "networking": {"amazonvpc": {"imageName": "a"}},
    "api": {"loadBalancer": {"class": "Network"}},
}
VALUES = {
    "cloud_provider": [{"aws": [{}]}],
    "tag_subnets": [{"value": False}],
    "subnet": [{"name": "a", "zone": "us-east-1a", "provider_id": "subnet-1"}],
    "etcd_cluster": [{"name": "main", "member": [{"name": "a", "instance_group": "m"}]}],
    "kubelet": [
        {
            "anonymous_auth": [{"value": False}],
            "resolver_config": "/etc/a",
            "cpu_cfs_quota": [{"value": False}],
        }
    ],
    "external_policies": [{"key": "node", "value": ["a", "b"]}],
    "hooks": [{"name": "a", "enabled": False}],
    "networking": [{"amazon_vpc": [{"image": "a"}]}],
    "api": [{"load_balancer": [{"class": "Network"}]}],
}


def models(model=ClusterSpec):
    yield model
    for argument in arguments(model, names.LATEST).values():
        yield from models(argument.inner) if argument.inner else ()


def test_each_form_goes_both_ways():
    assert to_data(ClusterSpec, names.LATEST, VALUES) == SPEC
    assert to_values(ClusterSpec, names.LATEST, SPEC) == VALUES
    earlier = VALUES | {"cloud_provider": "aws", "tag_subnets": False}
    assert to_data(ClusterSpec, names.EARLIER, earlier) == SPEC
    assert to_values(ClusterSpec, names.EARLIER, SPEC) == earlier


def test_the_table_names_only_fields_that_exist():
    known = {m.__name__: m for m in (*models(), *models(InstanceGroupSpec))}
    for field in (*names.RENAMED, *names.OPPOSITES, *names.OURS_ALONE):
        model, name = field.split(".")
        assert name in known[model].model_fields, field
    assert names.WITHOUT_EFFECT.keys() <= known.keys()


def test_every_field_has_an_argument():
    for model in (*models(), *models(InstanceGroupSpec)):
        own = [a for a in arguments(model, names.LATEST).values() if a.attribute is not REFUSED]
        desired = {key for key in fields_by_key(model) if is_served(model, key)} - {"services"}
        assert desired <= {each.key for each in own}


def test_empty_texts_and_stable_mean_unset():
    values = {"name": "a", "cloud_provider": "local", "kubernetes_version": "stable"}
    values |= {"network_id": "", "admin_ssh_key": "", "kubelet": []}
    (document,) = build(Translation("1.23.5").cluster_documents(values), complete=False).documents()
    assert document["spec"] == {"cloudProvider": "local"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"cloud_provider": [{}]}, "cloud_provider: must hold one cloud"),
        ({"external_policies": [{"key": "a", "value": []}] * 2}, "two blocks with one key"),
        ({"hooks": [{"enabled": True, "disabled": True}]}, "hooks[0].disabled: is a second name"),
        (
            {"networking": [{"cilium": [{"preallocate_bpf_maps": True}]}]},
            "networking[0].cilium[0].preallocate_bpf_maps: must be false",
        ),
        (
            {"secrets": [{"cluster_ca_key": "hunter2"}]},
            "secrets[0].cluster_ca_key: is not supported",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(values, message):
    with pytest.raises(Refused) as raised:
        Translation(names.LATEST).cluster_documents({"name": "a", "admin_ssh_key": KEY} | values)
    assert message in raised.value.errors[0].detail
    assert "hunter2" not in str(raised.value)
