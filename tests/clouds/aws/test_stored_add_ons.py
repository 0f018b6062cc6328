"""What a cluster's store tells the agent about its add-ons."""

import json

from kubewright.clouds.aws.add_ons import catalog
from tests.clouds.aws.account import APPLY, NAME, assert_settled, stored, write

EBS = "aws-ebs-csi-driver"


def releases(aws):
    return json.loads(stored(aws, "add-ons/charts.json"))


def test_a_taint_of_the_control_plane_is_tolerated_even_after_its_removal(aws, kw):
    desired = {"key": "dedicated", "operator": "Exists", "effect": "NoSchedule"}
    for taints in (["dedicated=etcd:NoSchedule"], [], ["dedicated=etcd:NoSchedule"]):
        write(main={"taints": taints}, nodes={"taints": ["gpu:NoSchedule"]})
        kw(APPLY)
        tolerations = releases(aws)[EBS]["tolerations"]
        assert desired in tolerations
        assert "gpu" not in [each["key"] for each in tolerations]
    assert_settled(kw)


def test_stored_releases_stay_until_an_upgrade_moves_the_older_ones(aws, kw, monkeypatch):
    def versions():
        return {name: releases(aws)[name]["version"] for name in ("cilium", EBS)}

    write()
    pinned = catalog.versions
    with monkeypatch.context() as earlier:
        others = {"chart.cilium": "99.0.0", f"chart.{EBS}": "2.1.0"}
        earlier.setattr(catalog, "versions", lambda kubernetes: pinned(kubernetes) | others)
        kw(APPLY)
    assert_settled(kw)
    assert versions() == {"cilium": "99.0.0", EBS: "2.1.0"}
    kw(f"upgrade cluster {NAME} --yes")
    kw(APPLY)
    assert versions() == {"cilium": "99.0.0", EBS: pinned("1.36.0")[f"chart.{EBS}"]}
    assert_settled(kw)
