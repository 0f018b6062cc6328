"""1 + 2 hosts with the less usual settings, and their state in a bucket. The tests run in order."""

import pytest
from cryptography import x509

from kubewright.clouds.local.images import BUSYBOX, busybox_archive
from kubewright.events import ignore
from kubewright.lifecycle.context import Context
from kubewright.lifecycle.self_managed import validate
from kubewright.lifecycle.self_managed.cluster import SelfManagedCluster
from kubewright.store.state import open_state
from tests.boot.world import KUBERNETES
from tests.e2e.test_operations import Earlier
from tests.e2e.users import eventually
from tests.fakes.aws import Moto
from tests.ssh.conftest import rack  # noqa: F401
from tests.ssh.rack import NAME

pytestmark = [pytest.mark.binaries, pytest.mark.timeout(900)]

HOSTS = ["a"], ["b", "c"]
SETTINGS = {
    "ssh": {"user": "ops", "vxlan": True},
    "masterPublicName": "api.rack.example.com",
    "rollingUpdate": {"maxUnavailable": 2},
}
OLD, NEW = ({**SETTINGS, "kubernetesVersion": each} for each in (KUBERNETES[0], KUBERNETES[-1]))


@pytest.fixture(scope="module")
def bucket(rack):  # noqa: F811
    (s3 := Moto()).reset()
    rack.user.environment |= s3.environment
    # The API's name leads nowhere.
    rack.use_tunnel()
    rack.add(*"abc")
    yield s3
    s3.close()


def test_a_later_host_gets_the_loaded_images_and_vxlan_within_the_subnet(rack, bucket):  # noqa: F811
    rack.apply(["a"], ["b"], cluster=OLD)
    rack.user.kubewright("load", "image", busybox_archive(ignore))
    rack.apply(*HOSTS, cluster=OLD)

    listed = rack.user.kubewright("get", "images").stdout.splitlines()
    assert [BUSYBOX, "a,b,c"] in map(str.split, listed)
    assert rack.run("b", "ip route").count("dev kubewright") == 2
    rack.assert_pods_talk("b", "c")
    assert "https://api.rack.example.com:6443" in (rack.user.home / ".kube/config").read_text()
    served = rack.run("a", "cat /etc/kubernetes/pki/apiserver.crt")
    extensions = x509.load_pem_x509_certificate(served.encode()).extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert {"api.rack.example.com", rack.addresses["a"]} <= {str(each.value) for each in names}


def test_the_network_comes_back_after_the_firewall_is_reloaded(rack, bucket):  # noqa: F811
    def tables():
        return set(rack.run("b", "nft list tables").splitlines())

    before = {each for each in tables() if "kubewright" in each or each == "table ip nat"}
    rack.run("b", "nft flush ruleset")
    eventually(lambda: before <= tables())
    rack.assert_pods_talk("b", "c")


def test_a_failed_upgrade_names_the_backup_and_a_rerun_finishes_it(rack, bucket):  # noqa: F811
    broken = NEW | {"containerd": {"configOverride": "version = 99"}}
    untouched = rack.started("b")
    said = rack.apply(*HOSTS, cluster=broken, code=1).stderr
    (backup,) = (w for w in rack.user.kubewright("backup", "list").stdout.split() if "upgrade" in w)
    assert f"a stays on Kubernetes {KUBERNETES[-1]}" in said
    assert f"is in the backup {backup}" in said
    assert rack.started("b") == untouched

    rack.apply(*HOSTS, cluster=NEW)
    rack.user.kubewright("validate", "cluster", "--wait=1m")


def test_max_unavailable_takes_hosts_together(rack, bucket):  # noqa: F811
    rack.add("d")
    rack.apply(["a"], ["b", "c", "d"], cluster=NEW)
    roll = ("rolling-update", "cluster", NAME, "--instance-group=nodes", "--force", "--yes", "-v=1")
    lines = rack.user.kubewright(*roll).stderr.splitlines()

    def first(*words):
        return next(n for n, line in enumerate(lines) if all(each in line for each in words))

    assert first("Draining d") < first("Waiting for c", "done")
    rack.user.assert_plan_is_empty(NAME)


def test_validate_warns_when_no_backup_has_left_the_hosts_for_long(rack, bucket, monkeypatch):  # noqa: F811
    def warnings(days_later):
        context = Context(
            open_state(bucket.environment["KUBEWRIGHT_STATE"]), clock=Earlier(-days_later)
        )
        return " ".join(validate.warnings(SelfManagedCluster.applied(context, NAME)))

    for name, value in (bucket.environment | {"PATH": rack.user.environment["PATH"]}).items():
        monkeypatch.setenv(name, value)
    assert "no backup had left the hosts" not in warnings(0)
    assert "no backup had left the hosts" in warnings(2)


def test_it_can_be_deleted_but_not_stopped(rack, bucket):  # noqa: F811
    assert "Shut its hosts down" in rack.user.kubewright("stop", "cluster", NAME, code=1).stderr
    rack.user.kubewright("delete", "cluster", NAME, "--yes")
    assert "no clusters" in rack.user.kubewright("get", "clusters").stderr
