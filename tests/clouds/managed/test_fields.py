"""Every field that a managed cloud accepts changes a request and the code, and is imported."""

import json
import re
import shutil

import pytest
import yaml

from kubewright.clouds.managed.settings import at, merged, nested
from kubewright.registry import clouds_with, has_feature
from kubewright.registry.features import Feature
from kubewright.spec.model.cluster import ClusterSpec
from kubewright.spec.model.group import InstanceGroupSpec
from kubewright.spec.model.section import bare, fields_by_key, is_section
from tests.clouds.managed import field_samples as samples
from tests.clouds.managed.manifests import apply, differing, generated, write


def accepted(model, cloud, prefix=""):
    for key, (_, info) in fields_by_key(model).items():
        if key in model.features and not has_feature(cloud, model.features[key]):
            continue
        inner = is_section(kind := bare(info.annotation)) and fields_by_key(kind)
        yield from accepted(kind, cloud, f"{prefix}{key}.") if inner else [prefix + key]


def fields_of(cloud):
    return [*accepted(ClusterSpec, cloud), *accepted(InstanceGroupSpec, cloud, "pool.")]


def samples_of(cloud):
    known = samples.EVERYWHERE | samples.SAMPLES[cloud]
    return {path: known[path] for path in fields_of(cloud) if path in known}


def is_listed(reasons, cloud, path):
    return any(re.fullmatch(each, text) for each in reasons for text in (path, f"{cloud} {path}"))


def write_with(cloud, *layers):
    fields = {}
    for layer in layers:
        fields = merged(fields, nested(layer))
    groups = {name: fields.pop(name, {}) for name in ("pool", "main")}
    write(cloud, fields, **groups)


def parts_of(sample):
    return sample if isinstance(sample, tuple) else (sample, {})


def start(fake_for, name):
    cloud = fake_for(name)
    if name == "eks":
        cloud.make_role("existing")
    if name == "aks":
        cloud.resources[samples.WORKSPACE.lower()] = {
            "properties": {"provisioningState": "Succeeded"}
        }
    return cloud


def holdings(cloud):
    """All that the cloud has been asked for, without ids that differ from run to run."""
    found = cloud.described()
    if cloud.cloud == "gke":
        found["project"] = {"resources": cloud.project.resources, "policy": cloud.project.policy}
    if cloud.cloud == "eks":
        ec2, iam = cloud.moto.client("ec2"), cloud.moto.client("iam")
        roles = iam.get_account_authorization_details(Filter=["Role"])["RoleDetailList"]
        keys = ("RolePolicyList", "AttachedManagedPolicies")
        found["roles"] = {each["RoleName"]: [each.get(key) for key in keys] for each in roles}
        found["boundaries"] = [
            iam.get_role(RoleName=n)["Role"].get("PermissionsBoundary") for n in found["roles"]
        ]
        found["vpcs"] = sorted(
            c["CidrBlock"]
            for v in ec2.describe_vpcs()["Vpcs"]
            for c in v["CidrBlockAssociationSet"]
        )
        found["tags"] = [found["tags"], sorted({tag["Key"] for tag in ec2.describe_tags()["Tags"]})]
    random = (
        r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(subnet|vpc|a)-[0-9a-f]{8,}|\b[0-9a-f]{32}"
    )
    text = json.dumps(found, default=str).replace(samples.UUID, "given")
    return json.loads(re.sub(random, "", text))


@pytest.mark.parametrize("name", clouds_with(Feature.MANAGED))
def test_every_accepted_field_has_a_sample_or_a_reason(name):
    left = set(fields_of(name)) - samples_of(name).keys()
    assert {path for path in left if not is_listed(samples.NO_SAMPLE, name, path)} == set()


def check_field(fake_for, kw, name, path):
    value, needs = parts_of(samples_of(name)[path])
    seen = []
    for layers in ([needs], [needs, {path: value}]):
        write_with(cloud := start(fake_for, name), *layers)
        code = re.sub(
            r"[0-9a-f]{32}|-[0-9a-f]{12}\b|[0-9a-f]{8}-[0-9a-f]{4}-4[-0-9a-f]{8}", "", generated(kw)
        )
        kw("delete cluster shop --unregister --yes")
        shutil.rmtree("code")
        apply(kw)
        seen.append((code, holdings(cloud)))
        kw("delete cluster shop --unregister --yes")
    assert seen[0][0] != seen[1][0], "the code is the same"
    assert differing(seen[0][1], seen[1][1]), "the cloud got the same"
    if not is_listed(samples.NOT_IMPORTED, name, path):
        text = kw(f"import cluster shop --cloud {name} {cloud.import_flags} --dry-run")
        specs = {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all(text)}
        found = at(specs["shop"] | {"pool": specs["pool"]}, path)
        assert holds(found, value), found


def holds(found, value):
    if isinstance(value, dict):
        return all(holds((found or {}).get(key), item) for key, item in value.items())
    if isinstance(value, list):
        return all(any(holds(each, item) for each in found or ()) for item in value)
    return found == value


@pytest.mark.slow
@pytest.mark.parametrize("name", clouds_with(Feature.MANAGED))
def test_one_field_is_followed_through(fake_for, kw, name):
    """tests/long follows them all."""
    check_field(fake_for, kw, name, "pool.overrides")
