"""The manifest of a cluster `shop`, as c.yaml."""

import json
import re
from pathlib import Path

import yaml

from kubewright.store.state import open_state
from tests.cli.stores import edit_status

EXAMPLES = Path(__file__).parents[3] / "examples/production"
_OWN = re.compile(
    r"(?i)(^|\.)(id|etag|selfLink|createdAt|resourceUID|labelFingerprint|resourceVersion|nodegroupArn"
    r"|instanceGroupUrls|oidc.issuer|autoScalingGroups.*|remoteAccessSecurityGroup|kubewright.cluster-id)$"
)
APPLY = "apply -f c.yaml --cloudonly --yes"
GENERATE = "apply -f c.yaml --target terraform --out code --yes"


def write(cloud, cluster=None, /, name="shop", **groups):
    """It has a group `pool`, unless that is None."""
    usual = {"role": "Node", "machineType": cloud.machine_types[0], "minSize": 1, "maxSize": 3}
    spec = {"cloudProvider": cloud.cloud, **cloud.place}
    for key, value in (cluster or {}).items():
        spec[key] = spec.get(key, {}) | value if isinstance(value, dict) else value
    documents = [("Cluster", name, spec)] + [
        ("InstanceGroup", group, usual | own)
        for group, own in ({"pool": {}} | groups).items()
        if own is not None
    ]
    Path("c.yaml").write_text(
        yaml.safe_dump_all(
            {"apiVersion": "kubewright/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
            for kind, name, spec in documents
        )
    )


def adopt(cloud, kw):
    """Import the cluster, and return its manifest, which is also written to c.yaml."""
    text = kw(f"import cluster shop --cloud {cloud.cloud} {cloud.import_flags}")
    Path("c.yaml").write_text(text)
    return text


def edit(name, **fields):
    """Set fields of the document with this name in c.yaml."""
    documents = list(yaml.safe_load_all(Path("c.yaml").read_text()))
    next(each for each in documents if each["metadata"]["name"] == name)["spec"].update(fields)
    Path("c.yaml").write_text(yaml.safe_dump_all(documents))


def generated(kw):
    kw(GENERATE)
    return Path("code/kubernetes.tf").read_text()


def planned(kw):
    """What would change in the cloud."""
    changes = json.loads(kw("apply -f c.yaml --cloudonly -o json"))["changes"]
    found = (f"{each['action']} {each['kind']} {each['name']}" for each in changes)
    return [each for each in found if each.split()[1] not in ("Cluster", "InstanceGroup")]


def assert_settled(kw):
    result = kw.run("apply -f c.yaml --cloudonly --detailed-exitcode")
    assert result.code == 0, result.out + result.err


def apply(kw):
    kw(APPLY)
    assert_settled(kw)


def without_safe_defaults(kw, cloud):
    """Store `shop` as a release without the safe defaults leaves it, before it builds anything."""
    write(cloud)
    kw("create -f c.yaml")
    edit_status(open_state().cluster("shop"), endpoint="")


def production(cloud):
    Path("c.yaml").write_text((EXAMPLES / f"{cloud.cloud}.yaml").read_text())


def flat(data, prefix=""):
    """Return nested data by dotted paths, without what is empty or off."""
    if isinstance(data, list) and any(isinstance(each, dict) for each in data):
        data = dict(enumerate(data))
    if not isinstance(data, dict):
        return {prefix[:-1]: data} if data else {}
    return {k: v for key, item in data.items() for k, v in flat(item, f"{prefix}{key}.").items()}


def differing(before, after):
    """Return the dotted paths at which two descriptions differ, but for ids, times and states."""
    old, new = flat(before), flat(after)
    return {key for key in {*old, *new} if old.get(key) != new.get(key) and not _OWN.search(key)}
