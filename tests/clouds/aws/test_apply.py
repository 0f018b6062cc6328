"""Applying directly: changes, drift, faults and deletion."""

import json
from itertools import count

import pytest

from tests.clouds.aws.account import (
    APPLY,
    HANDLER_CALLS,
    NAME,
    ZONES,
    assert_settled,
    changes,
    counts,
    existing_subnet,
    existing_vpc,
    holdings,
    named,
    stored,
    tags,
    write,
)
from tests.fakes.aws import REGION, is_write

PLAN = "apply -f c.yaml"
PRIVATE = [
    {"name": "a", "zone": f"{REGION}a", "type": "Private"},
    {"name": "utility-a", "zone": f"{REGION}a", "type": "Utility"},
]
STATEMENT = json.dumps([{"Effect": "Allow", "Action": "s3:ListAllMyBuckets", "Resource": "*"}])

pytestmark = pytest.mark.usefixtures("no_pauses")


def everything(aws):
    """A cluster with one of each kind of resource."""
    zone = {"VPC": {"VPCRegion": REGION, "VPCId": existing_vpc(aws)}}
    aws.add_zone("example.com", HostedZoneConfig={"PrivateZone": True}, **zone)
    aws.client("s3").create_bucket(Bucket="discovery")
    document = json.dumps({"Version": "2012-10-17", "Statement": json.loads(STATEMENT)})
    policy = aws.client("iam").create_policy(PolicyName="extra", PolicyDocument=document)["Policy"]
    discovery = {"discoveryStore": "s3://discovery/shop", "enableAWSOIDCProvider": True}
    return {
        "subnets": PRIVATE,
        "additionalNetworkCIDRs": ["10.1.0.0/16"],
        "topology": {"dns": {"type": "Private"}},
        "externalPolicies": {"node": [policy["Arn"]]},
        "additionalPolicies": {"node": STATEMENT, "master": STATEMENT},
        "serviceAccountIssuerDiscovery": discovery,
        "nodeTerminationHandler": {"enabled": True},
    }


@pytest.mark.slow
def test_each_call_may_fail_and_the_next_run_makes_no_duplicate(aws, kw):
    """Each write in turn fails, once before it takes effect and once after, with no run between."""
    write(everything(aws), key=True)
    empty = counts(aws)
    kw(APPLY)
    whole = counts(aws)
    kw(f"delete cluster {NAME} --yes")
    for command, expected in ((APPLY, whole), (f"delete cluster {NAME} --yes", empty)):
        failed = set()

        def interfere(call, failed=failed):
            for takes_effect in (False, True):
                if (
                    is_write(call)
                    and not call.startswith("s3:POST")
                    and "lock.json" not in call
                    and (call, takes_effect) not in failed
                ):
                    failed.add((call, takes_effect))
                    return 400, "Refused", takes_effect
            return None

        aws.interfere = interfere
        while (result := kw.run(command)).code:
            assert "Refused" in result.err
        aws.interfere = lambda call: None
        assert len(failed) > 40
        assert counts(aws) == expected
        if command == APPLY:
            assert_settled(kw)


@pytest.mark.slow
def test_each_read_may_fail_too(aws, kw):
    write()
    failed = set()

    def interfere(call):
        if not is_write(call) and not call.startswith("s3") and call not in failed:
            failed.add(call)
            return 400, "Refused", False
        return None

    aws.interfere = interfere
    while (result := kw.run(APPLY)).code:
        assert "Error: " in result.err
        assert "Traceback" not in result.err
        assert len(aws.calls) < 3000
    aws.interfere = lambda call: None
    assert counts(aws)["Instances"] == 2


def test_throttling_and_what_is_not_there_yet_are_waited_out(aws, kw):
    write()
    turns = count()
    late = {"ec2:CreateSubnet": "InvalidVpcID.NotFound", "iam:PutRolePolicy": "NoSuchEntity"}

    def interfere(call):
        if code := late.pop(call, None):
            return 400, code, False
        busy = call.startswith(("ec2", "iam", "autoscaling")) and next(turns) % 3 == 0
        return (400, "Throttling", False) if busy else None

    aws.interfere = interfere
    kw(APPLY)
    assert late == {}
    assert_settled(kw)


def test_a_lost_answer_makes_no_second_vpc_and_a_refusal_is_not_retried(aws, kw):
    write()
    before = counts(aws)["Vpcs"]
    faults = {
        "ec2:CreateVpc": (500, "InternalError", True),
        "iam:CreateRole": (400, "ValidationError", False),
    }
    aws.interfere = faults.get
    assert "ec2:CreateVpc: InternalError" in kw.run(APPLY).err
    assert "iam:CreateRole: ValidationError" in kw.run(APPLY).err
    assert aws.calls.count("iam:CreateRole") <= 2
    faults.clear()
    kw(APPLY)
    assert counts(aws)["Vpcs"] == before + 1


@pytest.mark.slow
def test_drift_is_seen_and_undone(aws, kw):
    write(everything(aws), nodes={"minSize": 1, "maxSize": 4})
    kw(APPLY)
    ec2, iam, groups = (aws.client(name) for name in ("ec2", "iam", "autoscaling"))
    nodes = named(aws, "SecurityGroups", f"nodes.{NAME}")["GroupId"]
    ec2.authorize_security_group_ingress(
        GroupId=nodes, IpProtocol="tcp", FromPort=23, ToPort=23, CidrIp="0.0.0.0/0"
    )
    table = named(aws, "RouteTables", NAME)["RouteTableId"]
    ec2.delete_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0")
    subnet = named(aws, "Subnets", f"a.{NAME}")["SubnetId"]
    ec2.create_tags(
        Resources=[subnet], Tags=[{"Key": "Name", "Value": "x"}, {"Key": "Audit", "Value": "y"}]
    )
    iam.delete_role_policy(RoleName=f"nodes.{NAME}", PolicyName=f"nodes.{NAME}")
    groups.update_auto_scaling_group(
        AutoScalingGroupName=f"nodes.{NAME}", MaxSize=9, DesiredCapacity=3
    )
    template = {"LaunchTemplateName": f"nodes.{NAME}"}
    data = ec2.describe_launch_template_versions(**template)["LaunchTemplateVersions"][0][
        "LaunchTemplateData"
    ]
    ec2.create_launch_template_version(
        LaunchTemplateData=data | {"InstanceType": "m5.large"}, **template
    )
    aws.client("elbv2").delete_load_balancer(
        LoadBalancerArn=holdings(aws)["Balancers"][0]["LoadBalancerArn"]
    )
    assert changes(kw, PLAN).keys() >= {
        f"delete SecurityGroupRule from-0.0.0.0/0-ingress-tcp-23to23-nodes.{NAME}",
        "create Route route-0.0.0.0/0",
        f"update Subnet a.{NAME}",
        f"create RolePolicy nodes.{NAME}",
        f"update AutoscalingGroup nodes.{NAME}",
        f"update LaunchTemplate nodes.{NAME}",
        f"create LoadBalancer api.{NAME}",
    }
    kw(APPLY)
    assert_settled(kw)
    assert tags(named(aws, "Subnets", f"a.{NAME}"))["Audit"] == "y"
    assert named(aws, "Groups", f"nodes.{NAME}")["DesiredCapacity"] == 3


@pytest.mark.slow
def test_the_autoscalers_size_is_clamped_into_new_bounds(aws, kw):
    for bounds, size in (((2, 5), 2), ((4, 8), 4), ((1, 8), 4), ((1, 2), 2)):
        write(nodes=dict(zip(("minSize", "maxSize"), bounds, strict=True)))
        kw(APPLY)
        kw(f"rolling-update cluster {NAME} --cloudonly --yes")
        assert named(aws, "Groups", f"nodes.{NAME}")["DesiredCapacity"] == size
        assert_settled(kw)


@pytest.mark.slow
def test_what_leaves_the_spec_leaves_the_cloud(aws, kw):
    spec = everything(aws)
    kept = {key: spec[key] for key in ("subnets", "topology")}
    write(kept)
    kw(APPLY)
    plain = counts(aws) | {"Files": None}
    more = {"cloudLabels": {"team": "web"}, "kubernetesApiAccess": ["198.51.100.0/24"]}
    write(spec | more, key=True, spare={"minSize": 0}, jump={"role": "Bastion"})
    kw(APPLY)
    write(kept)
    kw(APPLY)
    kw(f"rolling-update cluster {NAME} --cloudonly --yes")
    assert_settled(kw)
    assert counts(aws) | {"Files": None} == plain
    assert "198.51.100" not in str(holdings(aws)["SecurityGroups"])
    assert "team" not in tags(named(aws, "Vpcs", NAME))


def test_spot_and_mixed_instances(aws, kw):
    mixed = {"instances": ["m5.large", "m5a.large"], "onDemandAboveBase": 0}
    write(
        nodes={"maxPrice": "0.1"},
        mixed={"mixedInstancesPolicy": mixed, "suspendProcesses": ["AZRebalance"]},
    )
    kw(APPLY)
    assert_settled(kw)
    policy = named(aws, "Groups", f"mixed.{NAME}")["MixedInstancesPolicy"]
    assert policy["InstancesDistribution"]["OnDemandPercentageAboveBaseCapacity"] == 0


@pytest.mark.parametrize(
    ("cluster", "groups", "words"),
    [
        (
            {"subnets": [{"name": "a", "zone": f"{REGION}a", "cidr": "172.20.1.0/24"}]},
            {},
            "CidrBlock of the Subnet",
        ),
        ({"subnets": [{"name": "a", "zone": f"{REGION}b"}]}, {}, "AvailabilityZone of the Volume"),
        ({"subnets": [{"name": "a", "zone": "us-west-2a"}]}, {}, "cannot leave us-east-1"),
        ({"api": {"loadBalancer": {"type": "Internal"}}}, {}, "Internal of the LoadBalancer"),
        ({"networking": {"calico": {}}}, {}, "needs a new cluster"),
        ({}, {"nodes": {"machineType": "b9.nope"}}, "no instance type b9.nope"),
        ({}, {"main.masters": {}}, "would both be the AutoscalingGroup"),
        ({}, {"nodes": {"additionalSecurityGroups": ["sg-0123"]}}, "has no sg-0123"),
        (
            {},
            {
                "nodes": {
                    "additionalUserData": [
                        {"name": "a", "type": "text/x-shellscript", "content": "#" * 17000}
                    ]
                }
            },
            "or set compressUserData",
        ),
    ],
)
@pytest.mark.slow
def test_a_change_that_cannot_be_made_is_refused_before_any_write(aws, kw, cluster, groups, words):
    write()
    kw(APPLY)
    write(cluster, **groups)
    record, aws.calls = stored(aws, "cluster.json"), []
    assert words in kw.refuses(APPLY)
    assert [call for call in aws.calls if is_write(call) and not call.startswith("s3")] == []
    assert stored(aws, "cluster.json") == record


def test_another_cluster_of_the_same_name_is_never_touched(aws, kw):
    aws.add_zone("example.com")
    write({"dnsZone": "example.com", "api": {"loadBalancer": {}}})
    kw(APPLY)
    before = holdings(aws) | {"Files": None}
    error = kw.refuses(f"{APPLY} --state s3://state/other")
    for taken in (f"Role masters.{NAME}", f"LoadBalancer api.{NAME}", f"DnsRecord api.{NAME}"):
        assert f"{taken} exists, and is not its own" in error
    # As after a first apply that met the other cluster halfway.
    kw("create -f c.yaml --state s3://state/other")
    record = json.loads(
        aws.client("s3").get_object(Bucket="state", Key=f"other/{NAME}/cluster.json")["Body"].read()
    )
    ours = json.loads(stored(aws, "cluster.json"))
    for path in ("cluster.json", "history/current.json"):
        aws.client("s3").put_object(
            Bucket="state", Key=f"other/{NAME}/{path}", Body=json.dumps(ours | {"id": record["id"]})
        )
    kw(f"delete cluster {NAME} --state s3://state/other --yes")
    assert holdings(aws) | {"Files": None} == before


def made_by_kubernetes(aws, vpc, subnet, suffix):
    ec2, owned = aws.client("ec2"), [{"Key": f"kubernetes.io/cluster/{NAME}", "Value": "owned"}]
    group = ec2.create_security_group(GroupName=f"k8s-elb-{suffix}", Description="-", VpcId=vpc)[
        "GroupId"
    ]
    ec2.create_tags(Resources=[group], Tags=owned)
    listener = {"Protocol": "tcp", "LoadBalancerPort": 80, "InstancePort": 30080}
    aws.client("elb").create_load_balancer(
        LoadBalancerName=f"classic-{suffix}",
        Listeners=[listener],
        Subnets=[subnet],
        SecurityGroups=[group],
        Tags=owned,
    )
    aws.client("elbv2").create_load_balancer(
        Name=f"net-{suffix}", Type="network", Subnets=[subnet], Tags=owned
    )
    aws.client("elbv2").create_target_group(
        Name=f"net-{suffix}", Protocol="TCP", Port=80, VpcId=vpc, Tags=owned
    )
    return group


def test_delete_takes_what_kubernetes_made_and_spares_what_is_retained(aws, kw):
    ec2, elsewhere = aws.client("ec2"), existing_vpc(aws)
    made_by_kubernetes(aws, elsewhere, existing_subnet(aws, elsewhere, "172.20.0.0/24"), "theirs")
    write()
    before = counts(aws)
    kw(APPLY)
    subnet = named(aws, "Subnets", f"a.{NAME}")
    group = made_by_kubernetes(aws, subnet["VpcId"], subnet["SubnetId"], "ours")
    opening = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": group}]}
    nodes = named(aws, "SecurityGroups", f"nodes.{NAME}")["GroupId"]
    ec2.authorize_security_group_ingress(GroupId=nodes, IpPermissions=[opening])
    assert_settled(kw)

    def volume(**more):
        listed = {f"kubernetes.io/cluster/{NAME}": "owned"} | {
            f"kubewright/{k}".replace("_", "-"): v for k, v in more.items()
        }
        marked = [
            {"ResourceType": "volume", "Tags": [{"Key": k, "Value": v} for k, v in listed.items()]}
        ]
        return ec2.create_volume(AvailabilityZone=f"{REGION}a", Size=1, TagSpecifications=marked)[
            "VolumeId"
        ]

    own = tags(subnet)["kubewright/cluster-id"]
    doomed, retained = volume(made_for=own), volume(made_for=own, retained="true")
    unknown, theirs = volume(), volume(made_for="another")
    assert f"delete PersistentVolume {doomed} (destroys the data" in kw(f"delete cluster {NAME}")
    result = kw.run(f"delete cluster {NAME} --yes")
    assert f"{retained} stays: its reclaim policy is Retain" in result.err
    assert f"{unknown} stays" in result.err
    assert counts(aws) == before | {"Volumes": before["Volumes"] + 3}
    assert {retained, unknown, theirs} <= {each["VolumeId"] for each in holdings(aws)["Volumes"]}


def test_other_credentials_do_not_forget_the_cluster(aws, kw, monkeypatch):
    write()
    kw(APPLY)
    record = json.loads(stored(aws, "cluster.json"))
    record["pins"]["account"] = "222222222222"
    aws.client("s3").put_object(
        Bucket="state", Key=f"team/{NAME}/cluster.json", Body=json.dumps(record)
    )
    assert "is in the account 222222222222" in kw.refuses(f"delete cluster {NAME} --yes")


@pytest.mark.parametrize("further", [0, 10])
@pytest.mark.slow
def test_a_plan_makes_few_calls(aws, kw, further):
    kw(f"create cluster {NAME} --zones {ZONES} --control-plane-count 3 --yes")
    for number in range(further):
        kw(f"create instancegroup more-{number} --name {NAME}")
    kw(f"update cluster {NAME} --yes")
    aws.calls.clear()
    assert_settled(kw, f"update cluster {NAME}")
    for_handler = sum(call.startswith(HANDLER_CALLS) for call in aws.calls)
    assert len(aws.calls) - for_handler <= 58, "\n".join(sorted(aws.calls))
    # Its queue and its four rules, and the lifecycle hook of each group.
    assert for_handler == 12 + 6 + further
    assert not any(map(is_write, aws.calls))
