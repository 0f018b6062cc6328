"""An account in moto whose instances really boot, and an operator who has only `.[aws]`."""

import json
import threading
from contextlib import suppress

import pytest
from moto.elbv2.models import FakeLoadBalancer

from tests.boot.hypervisor import GATEWAY, METADATA, Hypervisor, ip, network
from tests.boot.metadata import metadata
from tests.boot.publishers import BUSYBOX, Publishers
from tests.clouds.aws.account import NAME, stored
from tests.clouds.aws.policies import enforce
from tests.e2e.installs import install
from tests.e2e.users import REALLY_ROOT, User, eventually, pod
from tests.fakes import karpenter
from tests.fakes.aws import UBUNTU, Moto

REGION = "us-west-2"
KUBERNETES = ("1.33.4", "1.34.3")
VALIDATE = ("validate", "cluster", NAME, "--wait", "10m")
FOR_THIS_HOST = {
    # Root in a sandbox may lack the right to lower it.
    "containerd": {
        "configAdditions": {'plugins."io.containerd.grpc.v1.cri".restrict_oom_score_adj': "true"}
    },
    # The limit and the disk are the host's.
    "kubeProxy": {"conntrackMaxPerCore": 0},
    "kubelet": {"evictionHard": "nodefs.available<1%,imagefs.available<1%"},
}
_UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
_UNREGISTERED = "karpenter.sh/unregistered"


class World:
    def __init__(self, directory):
        for name in ("user", "publishers", "instances"):
            (directory / name).mkdir()
        self._directory, self._done, roles = directory, threading.Event(), {}
        self.aws = aws = Moto(GATEWAY)
        aws.reset()
        aws.add_image("ami-ubuntu", UBUNTU.format("amd64", "20260714"), region=REGION)
        self.denied = enforce(aws, roles, REGION)
        self.user = User(directory / "user")
        self.user.environment |= aws.environment
        self.publishers = Publishers(GATEWAY, directory / "publishers", KUBERNETES, self._charts)
        service = metadata(METADATA, aws, REGION, roles)
        self.machines = Hypervisor(aws, REGION, directory / "instances", service, self.publishers)
        self.registered = set()
        """The nodes that came with Karpenter's taint."""
        self._controllers = threading.Thread(target=self._play_controllers)

    def close(self):
        self._done.set()
        for name in list(self.machines.running):
            journal = self.machines.run(name, "journalctl", "--no-pager")
            (self._directory / f"{name}.log").write_text(journal)
        for name, text in self.aws.consoles.items():
            (self._directory / f"{name}.console").write_text(text)
        self.machines.close()
        self.publishers.close()
        self.aws.close()

    def start_controllers(self):
        """They use the operator's kubeconfig, so call this once there is one."""
        self._controllers.start()

    def stop_controllers(self):
        self._done.set()
        self._controllers.join()

    def assert_a_pod_resolves_a_service(self, address="100.64.0.1"):
        self.user.create(pod("client", image=BUSYBOX))
        self.user.await_ready("client")
        answer = self.user.shell("client", "nslookup kubernetes.default.svc.cluster.local")
        assert address in answer
        self.user.kubectl("delete", "pod", "client")

    def _charts(self):
        return json.loads(stored(self.aws, "add-ons/charts.json"))

    def _play_controllers(self):
        """The charts run nothing, so this does the work of the cloud controller and of Cilium."""
        while not self._done.wait(3):
            with suppress(AssertionError, KeyError):
                deployments = self.user.kubectl("get", "deployments", "-nkube-system", "-oname")
                played = self._charts().keys() & {"aws-cloud-controller-manager", "cilium"}
                if all(name in deployments for name in played):
                    for node in self.user.get("nodes"):
                        self._settle(node, with_network="cilium" in played)
                if "karpenter" in deployments:
                    self._play_karpenter()

    def _play_karpenter(self):
        """Keep each static NodePool at its size, and register its nodes."""
        for pool in self.user.get("nodepools"):
            name = pool["metadata"]["name"]
            node_class = self.user.get("ec2nodeclass", name)
            ready = {"type": "Ready", "status": "True"}
            ready["observedGeneration"] = node_class["metadata"]["generation"]
            status = json.dumps({"status": {"conditions": [ready]}})
            patch = ("patch", "ec2nodeclass", name, "--subresource=status", "--type=merge")
            self.user.kubectl(*patch, "-p", status)
            own = self.instances(name)
            if len(own) < pool["spec"].get("replicas", 0):
                karpenter.launch(self.aws, pool, node_class, region=REGION)
            for node in self.user.get("nodes", "-l", f"kubewright/instancegroup={name}"):
                if any(each["key"] == _UNREGISTERED for each in node["spec"].get("taints", ())):
                    self.registered.add(node["metadata"]["name"])
                    self.user.kubectl(
                        "taint", "node", node["metadata"]["name"], f"{_UNREGISTERED}-"
                    )

    def instances(self, group, state="running"):
        with self.aws.mutex:
            ec2 = self.aws.ec2(REGION)
            found = (each.id for each in ec2.all_instances() if each.state == state)
            return [e for e in found if ec2.tags[e]["kops.k8s.io/instancegroup"] == group]

    def _settle(self, node, *, with_network):
        name, spec = node["metadata"]["name"], node["spec"]
        if name not in self.machines.running:
            self.user.kubectl("delete", "node", name)
        elif any(taint["key"] == _UNINITIALIZED for taint in spec.get("taints", ())):
            # An IPv6 podCIDR is a prefix of the instance's, which the VPC routes by itself.
            if not (is_ipv6 := ":" in spec["podCIDR"]):
                address = node["status"]["addresses"][0]["address"]
                ip(f"route replace {spec['podCIDR']} via {address}")
            if with_network:
                ranges = {
                    "subnet": spec["podCIDR"],
                    "routes": [{"dst": "::/0" if is_ipv6 else "0.0.0.0/0"}],
                }
                plugin = {"type": "ptp", "ipam": {"type": "host-local", **ranges}}
                config = json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [plugin]})
                script = 'mkdir -p /etc/cni/net.d && echo "$0" >/etc/cni/net.d/pods.conflist'
                self.machines.run(name, "sh", "-c", script, config)
            self.user.kubectl("taint", "node", name, f"{_UNINITIALIZED}-")


@pytest.fixture
def world(tmp_path, monkeypatch):
    if not REALLY_ROOT:
        pytest.skip("booting an instance needs real root, for systemd and loop devices")
    original = FakeLoadBalancer.__init__
    monkeypatch.setattr(
        FakeLoadBalancer, "__init__", lambda *a, **k: original(*a, **k | {"dns_name": "localhost"})
    )
    with network():
        made = World(tmp_path)
        try:
            monkeypatch.chdir(made.user.home)
            install(made.user, "wheel", "aws")
            yield made
        finally:
            made.close()


def etcdctl(machines, name, *arguments):
    pki = "/etc/kubernetes/pki/etcd"
    tls = [f"--cacert={pki}/ca.crt", f"--cert={pki}/peer.crt", f"--key={pki}/peer.key"]
    return machines.run(
        name, "/opt/kubewright/bin/etcdctl", "--endpoints=localhost:4001", *tls, *arguments
    )


def etcd_members(machines, name):
    """Each member's id, which changes if it starts again without its data."""
    listed = json.loads(etcdctl(machines, name, "member", "list", "--write-out=json"))["members"]
    return {member["name"]: member["ID"] for member in listed}


def control_plane(user):
    return eventually(lambda: user.nodes("-l", "node-role.kubernetes.io/control-plane"))
