"""What OVHcloud alone has."""

import json
import re
from pathlib import Path

import pytest

from tests.clouds.managed.manifests import APPLY, apply, write
from tests.spec.samples import SHARED, needs_shared

NETWORK, SUBNET = (f"{digit * 8}-aaaa-bbbb-cccc-dddddddddddd" for digit in "12")
OIDC = {"issuerURL": "https://id.example.com", "clientID": "k8s", "groupsClaim": "groups"}
EVERYTHING = {
    "kubernetesVersion": "1.33",
    "kubernetesApiAccess": ["192.0.2.0/24", "198.51.100.0/24"],
    "podCIDR": "10.2.0.0/16",
    "serviceClusterIPRange": "10.3.0.0/16",
    "ovh": {
        "updatePolicy": "NEVER_UPDATE",
        "kubeProxyMode": "ipvs",
        "admissionPlugins": {"enabled": ["NodeRestriction"], "disabled": ["AlwaysPullImages"]},
        "privateNetworkID": NETWORK,
        "nodesSubnetID": SUBNET,
        "loadBalancersSubnetID": SUBNET,
        "routing": {"asDefault": True, "gateway": "10.0.0.1"},
        "oidc": OIDC | {"usernameClaim": "email", "usernamePrefix": "a:", "groupsPrefix": "b:"},
    },
}
POOL = {"antiAffinity": True, "monthlyBilled": True, "zones": ["eu-west-par-a"]}
POOL |= {"nodeLabels": {"a": "b"}, "taints": ["a:NoSchedule"]}


@pytest.fixture
def ovh(fake_for):
    return fake_for("ovh")


def test_every_setting_is_delivered_changed_and_removed(ovh, kw):
    write(ovh, EVERYTHING, pool=POOL)
    apply(kw)
    assert (ovh.cluster["kubeProxyMode"], ovh.oidc["groupsClaim"]) == ("ipvs", ["groups"])
    assert ovh.ranges == EVERYTHING["kubernetesApiAccess"]
    assert [pool["antiAffinity"] for pool in ovh.pools.values()] == [True]

    own = {"updatePolicy": "ALWAYS_UPDATE", "loadBalancersSubnetID": NETWORK, "oidc": OIDC}
    own |= {"privateNetworkID": NETWORK, "admissionPlugins": {"enabled": ["AlwaysPullImages"]}}
    write(ovh, {"ovh": own}, pool=POOL)
    apply(kw)
    assert (ovh.ranges, ovh.oidc["usernameClaim"]) == ([], "")
    assert ovh.cluster["privateNetworkConfiguration"]["privateNetworkRoutingAsDefault"] is False
    plugins = ovh.cluster["customization"]["apiServer"]["admissionPlugins"]
    assert plugins == {"enabled": ["AlwaysPullImages"], "disabled": []}

    write(ovh, {"ovh": {"privateNetworkID": NETWORK}}, pool=POOL)
    apply(kw)
    assert ovh.oidc is None
    write(ovh, pool=POOL)
    assert "ovh.privateNetworkID: cannot change" in kw.refuses(APPLY)


def test_its_limits_are_named(ovh, kw):
    group = {"antiAffinity": True, "maxSize": 6, "zones": ["a", "b"]}
    write(ovh, {"ovh": {"nodesSubnetID": SUBNET}}, pool=group)
    said = kw.refuses(APPLY)
    for words in ("needs privateNetworkID", "more than 5, with antiAffinity", "must be one zone"):
        assert words in said
    write(ovh, pool={"spot": True})
    assert "spec.spot: cannot be set on the ovh cloud" in kw.refuses(APPLY)


def test_a_wrong_secret_is_reported_in_the_clouds_words(ovh, kw, monkeypatch):
    monkeypatch.setenv("OVH_APPLICATION_SECRET", "hunter2")
    write(ovh)
    said = kw.refuses(APPLY)
    assert "Invalid signature" in said
    assert "hunter2" not in said


def check_block(lines, schema):
    """Consumes one block's lines. What is inside an argument's value is not looked into."""
    seen, depth = set(), 0
    for line in lines:
        if depth:
            depth += len(re.findall(r"[\[{]$", line)) - len(re.findall(r"^\s*[\]}]", line))
        elif line.strip() == "}":
            break
        elif found := re.fullmatch(r"\s*(\w+) \{", line):
            inner = (
                {"attributes": None}
                if found[1] == "lifecycle"
                else schema["block_types"][found[1]]["block"]
            )
            check_block(lines, inner)
        elif found := re.match(r"\s*(\w+) += ", line):
            seen.add(found[1])
            depth = int(line.endswith(("{", "[")))
    if (known := schema.get("attributes", {})) is not None:
        assert seen <= {k for k, v in known.items() if v.get("optional") or v.get("required")}
        assert seen >= {k for k, v in known.items() if v.get("required")}


@needs_shared
def test_its_terraform_agrees_with_the_providers_schema(ovh, kw, monkeypatch):
    for name in ovh.environment:
        monkeypatch.delenv(name)
    write(ovh, EVERYTHING, pool=POOL, fixed={"maxSize": 1})
    kw("apply -f c.yaml --target terraform --out code --yes")
    assert len(checked_resources(Path("code/kubernetes.tf").read_text())) == 5


def checked_resources(code):
    """Check code against the provider's schema, and return the types of its resources."""
    schemas = json.loads((SHARED / "ovh/provider-schema.json").read_text())["resource_schemas"]
    lines, kinds = iter(code.splitlines()), []
    for line in lines:
        if found := re.match(r'resource "(\w+)"', line):
            kinds.append(found[1])
            check_block(lines, schemas[found[1]]["block"])
    return kinds


def test_its_terraform_leaves_to_the_cloud_what_the_spec_does(ovh, kw):
    write(ovh)
    kw("apply -f c.yaml --target terraform --out code --yes")
    text = Path("code/kubernetes.tf").read_text()
    assert not re.search(r"^  version ", text, re.MULTILINE)
    assert re.search(r"ignore_changes += \[desired_nodes,", text)
    assert "which has yet to create ControlPlane shop" in kw.run(APPLY).err
    assert ovh.writes == []
