"""Proxies, image mirrors and the node's own DNS cache."""

import json
import subprocess

import pytest

from kubewright.clouds.aws.add_ons.catalog import objects
from kubewright.node.agent.images import ImageMirror
from kubewright.node.host.egress import proxy_script, proxy_variables
from tests.addons.settings import ON, setting
from tests.clouds.aws.nodes import files, node


@pytest.mark.parametrize(
    ("mirror", "image", "expected"),
    [
        ({"proxy": "cache:5000"}, "registry.k8s.io/pause:3", "cache:5000/pause:3"),
        ({"proxy": "cache:5000"}, "calico/node:v3", "cache:5000/calico/node:v3"),
        ({"registry": "own.io/k8s"}, "registry.k8s.io/dns/cache:1", "own.io/k8s/dns-cache:1"),
        ({"registry": "own.io"}, "quay.io/cilium/cilium:v1", "own.io/quay.io-cilium-cilium:v1"),
        ({"registry": "own.io"}, "own.io/already:1", "own.io/already:1"),
    ],
)
def test_an_image_is_named_as_kops_names_it(mirror, image, expected):
    assert ImageMirror(**mirror).of(image) == expected


def test_the_sandbox_image_comes_from_the_mirror():
    config = node(assets={"containerRegistry": "own.io"})
    assert "own.io/pause:" in files(config)["/etc/containerd/config.toml"]


def test_the_proxy_reaches_the_script_and_every_unit_but_not_the_clusters_own_traffic(tmp_path):
    proxy = {"httpProxy": {"host": "proxy", "port": 3128}, "excludes": "*.corp,a.example"}
    variables = proxy_variables(setting({"egressProxy": proxy}).spec, ["169.254.169.254"])
    script = proxy_script(variables).replace("/etc/systemd", str(tmp_path))
    script = script.replace("systemctl daemon-reexec", 'echo "$HTTPS_PROXY $no_proxy"')
    url, direct = subprocess.check_output(["sh", "-c", script], text=True).split()
    assert url == "http://proxy:3128"
    assert {"169.254.169.254", "100.64.0.0/13", ".svc", "*.corp"} < set(direct.split(","))
    written = (tmp_path / "system.conf.d/kubewright-proxy.conf").read_text()
    assert written.startswith(f"[Manager]\nDefaultEnvironment=http_proxy={url} ")


def test_pods_are_given_the_address_of_the_nodes_own_cache():
    kubelet = files(node(kubeDNS={"nodeLocalDNS": ON}))["/etc/kubernetes/kubelet.json"]
    assert json.loads(kubelet)["clusterDNS"] == ["169.254.20.10"]


def test_the_webhook_knows_each_service_accounts_role():
    roles = {"shop/web": "arn:aws:iam::123456789012:role/web"}
    made = objects(setting({"podIdentityWebhook": ON}, service_account_roles=roles))
    (config,) = (each["data"]["config"] for each in made if each["kind"] == "ConfigMap")
    assert json.loads(config)["shop/web"]["RoleARN"] == roles["shop/web"]
