"""Follow every field of every managed cloud into its request, its code and an import."""

import re

import pytest

from kubewright.clouds.loading import cloud_class
from kubewright.registry import clouds_with
from kubewright.registry.features import Feature
from tests.clouds.aws.terraform import validate
from tests.clouds.managed.conftest import fake_for, kw  # noqa: F401
from tests.clouds.managed.field_samples import AZURE
from tests.clouds.managed.manifests import apply
from tests.clouds.managed.test_fields import check_field, parts_of, samples_of, start, write_with
from tests.clouds.managed.test_ovh import checked_resources
from tests.spec.samples import SHARED

TEXTS = {
    "userAssignedIdentities": {f"{AZURE}/Microsoft.ManagedIdentity/userAssignedIdentities/a": {}},
    "diskEncryptionSetID": f"{AZURE}/Microsoft.Compute/diskEncryptionSets/a",
    "podSubnetID": f"{AZURE}/Microsoft.Network/virtualNetworks/own/subnets/pods",
    "enableComponents": "SYSTEM_COMPONENTS",
    "scale-down-unneeded-time": "10m",
    "CpuCredits": "unlimited",
    "signingAlgorithms": "RS256",
}
"""By the end of its key, each value that a provider checks more closely than the vendor's model."""
FIELDS = [(name, path) for name in clouds_with(Feature.MANAGED) for path in samples_of(name)]


@pytest.mark.parametrize(("name", "path"), FIELDS)
def test_a_field_changes_a_request_and_the_code_and_is_imported(fake_for, kw, name, path):  # noqa: F811
    check_field(fake_for, kw, name, path)


@pytest.mark.parametrize(("name", "path"), FIELDS)
def test_a_field_is_set_later_and_taken_out_or_refused_by_the_plan(fake_for, kw, name, path):  # noqa: F811
    cloud, (value, needs) = start(fake_for, name), parts_of(samples_of(name)[path])
    write_with(cloud, needs)
    apply(kw)
    for layers in ([needs, {path: value}], [needs]):
        write_with(cloud, *layers)
        preview = kw.run("apply -f c.yaml --cloudonly")
        if preview.code:
            assert re.search("cannot (change from|lose)|no free CIDR", preview.err), preview.err
            return
        apply(kw)


def sample_of(shape, key):
    """Return a value for a dotted key, by its type in the vendor's model."""
    for part in key.split("."):
        shape = shape.members()[part] if shape.members else shape.item()
    if shape.choices:
        return next(each for each in shape.choices if "UNSPECIFIED" not in each)
    texts = {**TEXTS, "": "a"}
    text = next(value for end, value in texts.items() if key.endswith(end))
    usual = {bool: True, int: 5, float: 0.5, str: text, list: [text], dict: {"a": "b"}}
    return text if not isinstance(text, str) else usual[shape.kind]


def every_override(overrides):
    return {
        f"{overrides.path}.{key}": sample_of(overrides.shape(), key) for key in overrides.terraform
    }


@pytest.mark.parametrize("name", clouds_with(Feature.MANAGED))
def test_the_provider_knows_the_argument_of_every_field_and_override(fake_for, kw, tmp_path, name):  # noqa: F811
    cloud, kind = start(fake_for, name), cloud_class(name)
    cases = [
        [needs, {path: value}]
        for path, (value, needs) in ((p, parts_of(s)) for p, s in samples_of(name).items())
    ]
    pool = every_override(kind.pool_overrides)
    overrides = every_override(kind.cluster_overrides)
    overrides |= {
        f"{group}.{key}": value for group in ("main", "pool") for key, value in pool.items()
    }
    oidc = {"ovh.oidc": {"issuerURL": "https://a", "clientID": "a"}} if name == "ovh" else {}
    modules = []
    for index, layers in enumerate([*cases, [oidc, overrides]]):
        write_with(cloud, *layers)
        modules.append(tmp_path / f"root/m{index}")
        kw(f"apply -f c.yaml --target terraform --out {modules[-1]} --yes")
        kw("delete cluster shop --unregister --yes")
    if name != "ovh":
        validate(tmp_path / "root", modules)
    elif SHARED.exists():
        assert all(checked_resources((each / "kubernetes.tf").read_text()) for each in modules)
