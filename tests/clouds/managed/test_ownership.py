"""Only our own cluster is changed or deleted, and a delete that cannot finish does not start."""

import pytest

from kubewright.clouds.managed.status import ManagedStatus
from kubewright.store.state import open_state
from tests.cli.stores import edit_cloud_status
from tests.clouds.managed.manifests import APPLY, adopt, apply, edit, generated, write

pytestmark = pytest.mark.slow

DELETE = "delete cluster shop --yes"


def test_generating_code_does_not_claim_a_cluster_of_the_same_name(cloud, kw):
    cloud.make_foreign()
    write(cloud)
    generated(kw)
    for command in ("delete cluster shop", DELETE, APPLY, f"{APPLY} --target direct"):
        assert "does not carry this cluster's id" in kw.refuses(command)
    kw(f"{DELETE} --unregister")
    assert (cloud.writes, "pool" in cloud.state()["pools"]) == ([], True)


def test_a_cluster_from_older_code_is_ours_once_the_new_code_is_applied(cloud, kw):
    write(cloud)
    generated(kw)
    cloud.make_foreign()
    assert "run `terraform apply`, which adds the id" in kw.refuses(DELETE)
    cloud.mark(generated(kw))
    kw(DELETE)
    assert cloud.state() is None


def test_a_create_that_was_killed_before_its_request_claims_no_later_cluster(cloud, kw):
    write(cloud)
    apply(kw)
    cloud.lose()
    store = open_state().cluster("shop")
    edit_cloud_status(
        store, ManagedStatus, create_requested_at="2025-01-01T00:00:00+00:00", cloud_id=""
    )
    cloud.make_foreign()
    cloud.writes.clear()
    for command in (APPLY, DELETE):
        assert "does not carry this cluster's id" in kw.refuses(command)
    assert cloud.writes == []


def test_our_id_is_in_no_imported_manifest(cloud, kw):
    write(cloud)
    apply(kw)
    kw(f"{DELETE} --unregister")
    assert "cluster-id" not in adopt(cloud, kw)


@pytest.mark.parametrize("name", ["gke", "ovh"])
def test_a_missing_project_is_not_a_deleted_cluster(fake_for, kw, name):
    write(cloud := fake_for(name))
    apply(kw)
    cloud.has_project = False
    for command in (DELETE, APPLY):
        assert "Cannot tell whether" in kw.refuses(command)
    cloud.has_project = True
    kw(DELETE)
    assert cloud.state() is None


def test_eks_finds_every_blocker_of_a_delete_while_it_has_its_pools(fake_for, kw):
    write(eks := fake_for("eks"))
    apply(kw)
    eks.profiles, eks.capabilities, eks.cluster["deletionProtection"] = ["batch"], ["argo"], True
    apply(kw)
    for command in ("delete cluster shop", DELETE):
        said = kw.refuses(command)
        for words in ("--no-deletion-protection", "profiles: batch", "capabilities: argo"):
            assert words in said
    eks.profiles, eks.capabilities, eks.cluster["deletionProtection"] = [], [], False
    eks.may_delete = False
    assert "eks:DeleteCluster" in kw.run(DELETE).err
    assert list(eks.pools) == ["pool"]


def test_eks_deletion_protection_is_imported_delivered_and_lifted(fake_for, kw):
    (eks := fake_for("eks")).make_foreign()
    eks.cluster["deletionProtection"] = True
    assert "deletionProtection: true" in adopt(eks, kw)
    assert "is protected from deletion" in kw.refuses(DELETE)
    for value in (False, True):
        edit("shop", deletionProtection=value)
        apply(kw)
        assert eks.cluster["deletionProtection"] is value
    kw("edit cluster shop --set spec.deletionProtection=false")
    kw(DELETE)
    assert eks.cluster is None
