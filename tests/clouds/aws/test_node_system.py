"""A node's kernel and network settings, and the defaults that it shares with kOps' nodes."""

import json

import pytest
import yaml

from tests.clouds.aws.nodes import files, node

NETWORKS = {
    "amazonvpc": {"amazonvpc": {}},
    "cilium-eni": {"cilium": {"ipam": "eni"}},
    "cilium": {"cilium": {}},
    "calico": {"calico": {}},
}


def sysctls(config):
    lines = files(config)["/etc/sysctl.d/99-kubewright.conf"].splitlines()
    return dict(line.split("=") for line in lines)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_image_leaves_the_cnis_interfaces_alone(name):
    config, has_enis = node(networking=NETWORKS[name]), name in ("amazonvpc", "cilium-eni")
    found = files(config)
    cloud_init = yaml.safe_load(found.get("/etc/cloud/cloud.cfg.d/99-kubewright.cfg", ""))
    first_boot_only = {"updates": {"network": {"when": ["boot-new-instance"]}}}
    assert cloud_init == (None if name == "calico" else first_boot_only)
    assert config.settings["podsUseEnis"] is has_enis
    assert ("MACAddressPolicy=none" in "".join(found.values())) is has_enis
    assert (found.get("/etc/udev/rules.d/99-vpc-policy-routes.rules") == "") is has_enis
    assert ("net.ipv4.conf.lxc*.rp_filter" in sysctls(config)) is name.startswith("cilium")
    (proxy,) = (each.command for each in config.daemons if each.name == "kube-proxy")
    assert ("--cluster-cidr=" in proxy) is has_enis


def test_the_kernel_is_as_protect_kernel_defaults_demands():
    demanded = {
        "vm.overcommit_memory": "1",
        "vm.panic_on_oom": "0",
        "kernel.panic": "10",
        "kernel.panic_on_oops": "1",
        "kernel.keys.root_maxkeys": "1000000",
        "kernel.keys.root_maxbytes": "25000000",
    }
    assert demanded.items() <= sysctls(node()).items()


def test_max_map_count_is_not_lowered_unless_the_spec_says_so():
    assert sysctls(node())["vm.max_map_count"] == "1048576"
    group = {"sysctlParameters": ["vm.max_map_count=3"]}
    assert sysctls(node(group, sysctlParameters=["vm.max_map_count=2"]))["vm.max_map_count"] == "3"


def test_node_ports_are_reserved():
    config = node(kubeAPIServer={"serviceNodePortRange": "28000-40000"})
    assert sysctls(config)["net.ipv4.ip_local_reserved_ports"] == "28000-40000"


def test_the_kubelet_and_kube_proxy_have_kops_defaults():
    config = node()
    kubelet = json.loads(files(config)["/etc/kubernetes/kubelet.json"])
    assert kubelet["staticPodPath"] == "/etc/kubernetes/manifests"
    assert kubelet["evictionHard"]["imagefs.available"] == "10%"
    assert kubelet["runtimeRequestTimeout"] == "15m"
    (proxy,) = (each.command for each in config.daemons if each.name == "kube-proxy")
    assert "--conntrack-max-per-core=131072" in proxy
