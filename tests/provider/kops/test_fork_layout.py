"""The arguments of terraform-kops/kops."""

import pytest

from kubewright.provider.kops import fork_names
from kubewright.provider.kops.documents import Translation
from kubewright.provider.kops.fork_layout import ForkLayout
from kubewright.provider.kops.fork_schema import bindings
from kubewright.provider.kops.names import FORK
from kubewright.provider.protocol.handlers import Refused
from kubewright.provider.protocol.unknown import Unknown
from kubewright.spec.manifest import check_known
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec

LAYOUT = ForkLayout()
SPEC = {
    "cloudProvider": "aws",
    "cloudConfig": {"awsEBSCSIDriver": {"enabled": True}},
    "DisableSubnetTags": True,
    "kubernetesApiAccess": ["192.0.2.0/24"],
    "subnets": [{"name": "a", "zone": "us-east-1a", "id": "subnet-1"}],
    "topology": {"dns": {"type": "None"}},
    "networking": {"cilium": {"disableMasquerade": True}},
    "kubeAPIServer": {"oidcClientID": "a", "oidcRequiredClaim": ["team=web"]},
    "masterKubelet": {"anonymousAuth": False},
    "externalPolicies": {"node": ["a", "b"]},
}
VALUES = {
    "cloud_provider": [{"aws": [{"ebs_csi_driver": [{"enabled": True}]}]}],
    "api": [{"access": ["192.0.2.0/24"]}],
    "networking": [
        {
            "tag_subnets": [{"value": False}],
            "subnet": [{"name": "a", "zone": "us-east-1a", "id": "subnet-1"}],
            "topology": [{"dns": "None"}],
            "cilium": [{"masquerade": False}],
        }
    ],
    "authentication": [{"oidc": [{"client_id": "a", "required_claims": {"team": "web"}}]}],
    "control_plane_kubelet": [{"anonymous_auth": [{"value": False}]}],
    "external_policies": [{"key": "node", "value": ["a", "b"]}],
}
BASE = {"name": "demo", "cloud_provider": [{"aws": [{}]}]}
SUBNET = {"subnet": [{"name": "a", "zone": "us-east-1a"}]}


def every(bound):
    for binding in bound.values():
        yield binding
        yield from every(binding.inner)


def validate(values):
    translation = Translation(FORK)
    with translation.explained("Cluster"):
        check_known(translation.cluster_documents(BASE | values), complete=False)


def test_each_form_goes_both_ways():
    assert LAYOUT.to_data(ClusterSpec, VALUES) == SPEC
    assert LAYOUT.to_data(ClusterSpec, LAYOUT.to_values(ClusterSpec, SPEC)) == SPEC
    group = {"min_size": 0, "root_volume": [{"size": 50}]}
    assert LAYOUT.to_data(InstanceGroupSpec, group) == {"minSize": 0, "rootVolumeSize": 50}
    assert LAYOUT.to_values(InstanceGroupSpec, {"minSize": 0, "rootVolumeSize": 50}) == group


def test_the_tables_name_only_arguments_and_fields_that_exist():
    known = [each for model in (ClusterSpec, InstanceGroupSpec) for each in every(bindings(model))]
    labels = {each.label for each in known}
    assert {*fork_names.MOVED, *fork_names.CONTAINERS, *fork_names.CONVERTED} <= labels
    for each in (each for each in known if each.keys):
        assert each.shape or each.keys[-1] in each.owner.refused, each.label


def test_what_is_declared_but_not_really_set_is_accepted():
    cilium = {"preallocate_bpf_maps": False, "tunnel": "", "bpflb_map_max": 0}
    networking = SUBNET | {"weave": [], "gcp": Unknown(), "cilium": [cilium]}
    validate({"networking": [networking], "docker": [], "karpenter": [{"enabled": False}]})
    validate({"networking": Unknown(), "cloud_provider": [{"aws": Unknown()}], "api": Unknown()})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"networking": [SUBNET | {"weave": [{}]}]}, "networking[0].weave: cannot be set"),
        ({"cloud_provider": [{"gce": [{}]}]}, "cloud_provider[0].gce: is not supported"),
        (
            {"containerd": [{"nri": [{"enabled": True}]}]},
            "nri: is a kOps field that is not supported",
        ),
        (
            {"networking": [{"subnet": [{"name": "a", "zone": "us-east-1a", "cidr": "x"}]}]},
            "networking[0].subnet[0].cidr: 'x' is not a CIDR",
        ),
    ],
)
def test_what_is_set_and_unsupported_is_refused_by_its_name(values, message):
    with pytest.raises(Refused) as raised:
        validate({"networking": [SUBNET]} | values)
    assert message in raised.value.errors[0].detail
