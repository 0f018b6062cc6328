import json
from fnmatch import fnmatchcase

import pytest

from kubewright.addons.releases import for_agent
from kubewright.addons.sources import never_older
from kubewright.clouds.aws.add_ons import permissions
from kubewright.clouds.aws.add_ons.catalog import charts, objects, versions
from kubewright.clouds.aws.agent.controllers import give_credentials
from tests.addons.settings import EVERYTHING, ON, PAIRS, setting


def by_name(spec=None, **changes):
    return {chart.name: chart for chart in charts(setting(spec, **changes))}


def allowed(chart, action):
    """The statements that name an action, whatever their resources and conditions."""
    return [
        statement
        for statement in chart.controller.permissions
        for actions in [statement["Action"]]
        if any(fnmatchcase(action, a) for a in ([actions] if isinstance(actions, str) else actions))
    ]


@pytest.mark.parametrize("field", PAIRS)
def test_a_field_that_is_accepted_has_an_effect(field):
    one, other = map(setting, PAIRS[field])
    assert (charts(one), objects(one)) != (charts(other), objects(other))


@pytest.mark.parametrize("minor", range(32, 37))
def test_images_that_follow_kubernetes_have_its_minor_version(minor):
    made = by_name(EVERYTHING, versions=versions(f"1.{minor}.0"))
    for name in ("aws-cloud-controller-manager", "cluster-autoscaler"):
        assert made[name].values["image"]["tag"].startswith(f"v1.{minor}.")


def test_a_cluster_keeps_the_releases_that_it_pinned():
    assert (
        by_name(versions=versions("1.34.3") | {"chart.cilium": "1.2.3"})["cilium"].version
        == "1.2.3"
    )


@pytest.mark.parametrize(
    "network", [{"kubenet": {}}, {"amazonvpc": {}}, {"cilium": {"ipam": "eni"}}]
)
def test_all_permissions_fit_in_the_control_plane_role(network):
    spec = EVERYTHING | {
        "networking": network,
        # test_scaling.py measures a whole role with Karpenter too.
        "karpenter": {},
        "certManager": ON | {"hostedZoneIDs": ["Z0123456789ABCDEFGHIJ"] * 2},
        "awsLoadBalancerController": ON
        | {"enableWAF": True, "enableWAFv2": True, "enableShield": True},
    }
    made = by_name(spec, name="n" * 63).values()
    statements = [one for chart in made if chart.controller for one in chart.controller.permissions]
    assert len(json.dumps(permissions.merged(statements), separators=(",", ":"))) < 7500


@pytest.mark.parametrize(
    ("name", "action"),
    [
        ("aws-ebs-csi-driver", "ec2:DeleteVolume"),
        ("aws-ebs-csi-driver", "ec2:AttachVolume"),
        ("aws-ebs-csi-driver", "ec2:CreateSnapshot"),
        ("aws-load-balancer-controller", "elasticloadbalancing:DeleteLoadBalancer"),
    ],
)
def test_the_volumes_of_etcd_and_the_balancer_of_the_api_are_out_of_reach(name, action):
    statements = allowed(by_name(EVERYTHING)[name], action)
    assert statements
    for one in statements:
        assert "kubewright/made-for" in str(one["Condition"]) or ":instance/" in one["Resource"]


@pytest.mark.parametrize(
    ("network", "first"),
    [
        ({}, ["cilium"]),
        ({"calico": {}}, ["calico-crds", "calico"]),
        ({"amazonvpc": {}}, ["aws-vpc-cni"]),
        ({"kubenet": {}}, []),
        ({"cni": {}}, []),
    ],
)
def test_the_network_comes_first_and_only_kubenet_gets_routes(network, first):
    made = by_name({"networking": network}, has_gpus=False)
    assert list(made) == [*first, "aws-cloud-controller-manager", "aws-ebs-csi-driver"]
    cloud, routes = made["aws-cloud-controller-manager"], "kubenet" in network
    assert ("--configure-cloud-routes=true" in cloud.values["args"]) == routes
    assert bool(allowed(cloud, "ec2:CreateRoute")) == routes


def test_the_device_plugin_takes_another_image():
    gpu = {"enabled": True, "image": "mirror.example.com/nvidia/plugin:v1"}
    values = by_name({"containerd": {"nvidiaGPU": gpu}})["nvidia-device-plugin"].values
    assert values["image"] == {"repository": "mirror.example.com/nvidia/plugin", "tag": "v1"}


def test_one_control_plane_node_runs_one_of_each_controller():
    made = by_name(EVERYTHING, control_plane_size=1)
    assert made["aws-ebs-csi-driver"].values["controller"]["replicaCount"] == 1
    assert made["aws-load-balancer-controller"].values["replicaCount"] == 1
    assert made["cilium"].values["operator"]["replicas"] == 1


def test_the_driver_on_the_host_network_keeps_clear_of_its_controller():
    spec = {"cloudConfig": {"awsEBSCSIDriver": {"hostNetwork": True}}}
    assert "affinity" in by_name(spec)["aws-ebs-csi-driver"].values["node"]
    assert "affinity" not in by_name(spec, uses_irsa=True)["aws-ebs-csi-driver"].values["node"]


def test_cilium_serves_services_where_kube_proxy_does_not():
    assert not by_name()["cilium"].values["kubeProxyReplacement"]
    assert by_name({"kubeProxy": {"enabled": False}})["cilium"].values["kubeProxyReplacement"]


def test_an_image_keeps_its_port_and_its_digest():
    tag = "v1@sha256:" + "0" * 64
    made = by_name({"metricsServer": ON | {"image": f"example.com:5000/m:{tag}"}})
    assert made["metrics-server"].values["image"] == {
        "repository": "example.com:5000/m",
        "tag": tag,
    }


def test_without_a_zone_external_dns_may_change_no_record():
    chart = by_name(EVERYTHING, zone_id="")["external-dns"]
    assert not allowed(chart, "route53:ChangeResourceRecordSets")


def test_an_upgrade_moves_charts_forward_and_never_back():
    stored = {"chart.cilium": "1.20.10", "chart.aws-cloud-controller-manager": "0.0.8"}
    stored["image.cluster-autoscaler"] = "v1.33.5"
    assert never_older(versions("1.34.3"), stored) == versions("1.34.3") | {
        "chart.cilium": "1.20.10"
    }


@pytest.mark.parametrize(
    ("cilium", "interfaces"),
    [
        ({"ipam": "eni"}, "e+"),
        ({"ipam": "eni", "enableBPFMasquerade": True, "enableNodePort": True}, None),
        ({"ipam": "eni", "disableMasquerade": True}, None),
        ({}, None),
    ],
)
def test_cilium_names_its_interfaces_only_where_iptables_masquerades_enis(cilium, interfaces):
    values = by_name({"networking": {"cilium": cilium}})["cilium"].values
    assert values.get("egressMasqueradeInterfaces") == interfaces


def fitted_tolerations(name, own):
    cluster = setting(EVERYTHING, control_plane_taints=("dedicated=etcd:NoExecute",))
    chart = next(each for each in charts(cluster) if each.name == name)
    pod = {"containers": [], "tolerations": own}
    workload = {"kind": "Deployment", "metadata": {"name": chart.controller.workload}}
    workload["spec"] = {"template": {"spec": pod}}
    give_credentials([workload], for_agent(cluster, chart, ""), cluster.region)
    return pod["tolerations"]


def test_a_controller_on_the_control_plane_keeps_the_tolerations_of_its_chart():
    own = {"key": "node.cilium.io/agent-not-ready", "operator": "Exists"}
    assert own in fitted_tolerations("aws-ebs-csi-driver", [own])


def test_a_controller_on_the_control_plane_tolerates_the_taints_of_its_groups():
    desired = {"key": "dedicated", "operator": "Exists", "effect": "NoExecute"}
    assert desired in fitted_tolerations("external-dns", None)


@pytest.mark.parametrize("network", ["calico", "cilium"])
def test_the_network_operator_tolerates_a_new_control_plane_node_but_no_cordon(network):
    made = by_name({"networking": {network: {}}}, control_plane_taints=("dedicated:NoSchedule",))
    values = made[network].values
    keys = {each["key"] for each in values.get("operator", values)["tolerations"]}
    assert keys == {
        "dedicated",
        "node-role.kubernetes.io/control-plane",
        "node.cloudprovider.kubernetes.io/uninitialized",
        "node.kubernetes.io/network-unavailable",
        "node.kubernetes.io/not-ready",
    }


def test_a_default_request_never_exceeds_a_limit():
    made = by_name({"awsLoadBalancerController": ON | {"cpuLimit": "50m"}})
    assert made["aws-load-balancer-controller"].values["resources"] == {
        "requests": {"memory": "200Mi"},
        "limits": {"cpu": "50m"},
    }


@pytest.mark.parametrize("verb", ["Register", "Deregister"])
def test_a_target_group_binding_may_name_any_target_group_but_that_of_an_api(verb):
    chart = by_name(EVERYTHING)["aws-load-balancer-controller"]
    conditions = [
        one.get("Condition") for one in allowed(chart, f"elasticloadbalancing:{verb}Targets")
    ]
    assert {"Null": {"aws:ResourceTag/kubewright/cluster-id": "true"}} in conditions
    assert None not in conditions


@pytest.mark.parametrize(
    ("options", "action", "granted"),
    [
        ({"enableWAF": True}, "SetWebACL", True),
        ({"enableWAFv2": True}, "SetWebACL", True),
        ({}, "SetWebACL", False),
        ({}, "SetRulePriorities", True),
    ],
)
def test_web_acls_and_rule_priorities_need_no_tag(options, action, granted):
    chart = by_name({"awsLoadBalancerController": ON | options})["aws-load-balancer-controller"]
    statements = allowed(chart, f"elasticloadbalancing:{action}")
    assert any("Condition" not in one for one in statements) == granted


@pytest.mark.parametrize("network", [{"amazonvpc": {}}, {"cilium": {"ipam": "eni"}}])
def test_no_controller_may_read_the_user_data_of_instances(network):
    made = by_name(EVERYTHING | {"networking": network}).values()

    def readers(action):
        return [each.name for each in made if each.controller and allowed(each, action)]

    assert readers("ec2:DescribeInstanceAttribute") == []
    assert readers("ec2:DescribeLaunchTemplateVersions") == ["cluster-autoscaler"]


def test_the_ebs_driver_may_grant_kms_keys_only_to_aws_services():
    (statement,) = allowed(by_name()["aws-ebs-csi-driver"], "kms:CreateGrant")
    assert statement["Condition"]["Bool"] == {"kms:GrantIsForAWSResource": "true"}


@pytest.mark.parametrize("action", ["ec2:EnableFastSnapshotRestores", "ec2:LockSnapshot"])
def test_the_ebs_driver_may_do_what_a_snapshot_class_asks_for(action):
    (statement,) = allowed(by_name(EVERYTHING)["aws-ebs-csi-driver"], action)
    assert "aws:ResourceTag/kubewright/made-for" in statement["Condition"]["StringEquals"]


def test_merging_statements_grants_the_same():
    def grants(statements):
        return {
            (action, json.dumps(one | {"Action": None}))
            for one in statements
            for action in ([one["Action"]] if isinstance(one["Action"], str) else one["Action"])
        }

    made = by_name(EVERYTHING).values()
    statements = [one for chart in made if chart.controller for one in chart.controller.permissions]
    assert grants(permissions.merged(statements)) == grants(statements)
    assert len(permissions.merged(statements)) < len(statements)
