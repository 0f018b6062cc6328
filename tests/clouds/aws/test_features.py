"""Load balancer, network and machine settings, as AWS ends up with them."""

import json
from pathlib import Path

import pytest

from kubewright.clouds.aws.model.groups import instance_requirements
from tests.clouds.aws.account import (
    APPLY,
    NAME,
    assert_settled,
    changes,
    counts,
    existing_subnet,
    existing_vpc,
    holdings,
    write,
)
from tests.clouds.aws.nodes import aws_manifest
from tests.clouds.aws.terraform import validate
from tests.fakes.aws import REGION

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_pauses")]
ZONE = f"{REGION}a"
UTILITY = {"name": "utility", "zone": ZONE, "type": "Utility"}
VOLUME = {"device": "/dev/xvdd", "size": 30}
REQUIREMENTS = {"cpu": {"min": "2", "max": "16"}, "memory": {"min": "4G"}}
IRSA = {
    "serviceAccountIssuerDiscovery": {"discoveryStore": "s3://keys", "enableAWSOIDCProvider": True},
    "iam": {
        "serviceAccountExternalPermissions": [
            {
                "name": "web",
                "namespace": "shop",
                "aws": {
                    "inlinePolicy": json.dumps(
                        [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}]
                    )
                },
            }
        ]
    },
}


def write_everything(aws):
    """Return the Elastic IPs of the NAT gateway and of the load balancer."""
    ec2, acm = aws.client("ec2"), aws.client("acm")
    for bucket in ("keys", "logs", "copies"):
        aws.client("s3").create_bucket(Bucket=bucket)
    aws.add_zone("example.com")
    nat, front = (ec2.allocate_address()["AllocationId"] for _ in range(2))
    gateway = ec2.create_transit_gateway()["TransitGateway"]["TransitGatewayId"]
    private = {"name": "a", "zone": ZONE, "type": "Private", "egress": nat}
    private["additionalRoutes"] = [{"cidr": "10.9.0.0/16", "target": gateway}]
    balancer = {
        "type": "Public",
        "sslCertificate": acm.request_certificate(DomainName=f"api.{NAME}")["CertificateArn"],
        "accessLog": {"bucket": "logs", "bucketPrefix": "api"},
        "subnets": [{"name": "utility", "allocationId": front}],
    }
    members = [{"name": "a", "instanceGroup": "main"}]
    etcd = {"name": "main", "etcdMembers": members, "version": "3.5.21"}
    cluster = IRSA | {
        "subnets": [private, UTILITY],
        "topology": {"dns": {"type": "Public"}},
        "api": {"loadBalancer": balancer},
        "etcdClusters": [etcd | {"backups": {"backupStore": "s3://copies/etcd"}}],
        "certManager": {"enabled": True},
        "podIdentityWebhook": {"enabled": True},
        "egressProxy": {"httpProxy": {"host": "proxy.example.com", "port": 3128}},
        "assets": {"containerProxy": "cache.example.com"},
    }
    nodes = {"volumes": [VOLUME], "mixedInstancesPolicy": {"instanceRequirements": REQUIREMENTS}}
    write(cluster, main={"subnets": ["a"]}, nodes=nodes | {"subnets": ["a"]})
    return nat, front


def test_they_are_applied_settle_and_leave_what_is_the_users(aws, kw):
    nat, _ = write_everything(aws)
    before = counts(aws)
    kw(APPLY)
    assert_settled(kw)

    held, elb = holdings(aws), aws.client("elbv2")
    arn = held["Balancers"][0]["LoadBalancerArn"]
    listeners = elb.describe_listeners(LoadBalancerArn=arn)["Listeners"]
    assert {each["Port"]: each["Protocol"] for each in listeners} == {443: "TLS", 8443: "TCP"}
    settings = elb.describe_load_balancer_attributes(LoadBalancerArn=arn)["Attributes"]
    assert {"Key": "access_logs.s3.prefix", "Value": "api"} in settings
    assert held["NatGateways"][0]["NatGatewayAddresses"][0]["AllocationId"] == nat
    routes = [route for table in held["RouteTables"] for route in table["Routes"]]
    assert [r["DestinationCidrBlock"] for r in routes if "TransitGatewayId" in r] == ["10.9.0.0/16"]
    (version,) = aws.client("ec2").describe_launch_template_versions(
        LaunchTemplateName=f"nodes.{NAME}"
    )["LaunchTemplateVersions"]
    _, extra = version["LaunchTemplateData"]["BlockDeviceMappings"]
    assert (extra["DeviceName"], extra["Ebs"]["VolumeSize"]) == ("/dev/xvdd", 30)
    assert extra["Ebs"]["Encrypted"]
    # A client's certificate does not pass a listener that ends TLS.
    kw(f"export kubeconfig {NAME} --admin --kubeconfig admin")
    assert f"https://api.{NAME}:8443" in Path("admin").read_text()

    kw(f"delete cluster {NAME} --yes")
    assert counts(aws) == before


@pytest.mark.binaries
def test_their_terraform_is_valid_and_has_outputs(aws, kw, tmp_path):
    write_everything(aws)
    kw("apply -f c.yaml --target terraform --out code --yes")
    code = Path("code/kubernetes.tf").read_text()
    for output in ("api_host", "iam_openid_connect_provider_arn", "shop-web_role_arn"):
        assert f'output "{output}"' in code
    validate(tmp_path, [tmp_path / "code"])


def test_a_certificate_that_does_not_exist_is_refused_before_any_write(aws, kw):
    aws.add_zone("example.com")
    balancer = {"sslCertificate": f"arn:aws:acm:{REGION}:123456789012:certificate/0-0-0-0-0"}
    write({"topology": {"dns": {"type": "Public"}}, "api": {"loadBalancer": balancer}})
    before = counts(aws)
    assert "sslCertificate: ACM has no such certificate" in kw.refuses(APPLY)
    assert counts(aws) == before


def test_a_security_group_of_the_users_gets_our_rules_and_keeps_its_own(aws, kw):
    def rules():
        (found,) = ec2.describe_security_groups(GroupIds=[own])["SecurityGroups"]
        return found["IpPermissions"]

    ec2, vpc = aws.client("ec2"), existing_vpc(aws)
    own = ec2.create_security_group(GroupName="own", Description="-", VpcId=vpc)["GroupId"]
    ec2.authorize_security_group_ingress(
        GroupId=own, IpProtocol="tcp", FromPort=9100, ToPort=9100, CidrIp="10.0.0.0/8"
    )
    subnet = {"name": "a", "zone": ZONE, "id": existing_subnet(aws, vpc, "172.20.0.0/20")}
    before = rules()
    write({"networkID": vpc, "subnets": [subnet]}, nodes={"securityGroupOverride": own})
    kw(APPLY)
    assert_settled(kw)
    assert len(rules()) > len(before)
    kw(f"delete cluster {NAME} --yes")
    assert rules() == before


def test_only_a_type_that_leaves_the_list_replaces_machines(aws, kw):
    def replaced(*types):
        write(nodes={"mixedInstancesPolicy": {"instances": list(types), "onDemandAboveBase": 0}})
        return [name for name in changes(kw, "apply -f c.yaml") if "Machines" in name]

    replaced("m5.large", "m5.xlarge")
    kw(APPLY)
    assert replaced("t3.medium", "m5.large", "m5.xlarge", "c5.large") == []
    kw(APPLY)
    assert_settled(kw)
    assert replaced("m5.xlarge", "c5.large") == ["replace Machines nodes"]


@pytest.mark.parametrize(
    ("written", "mebibytes"), [("4Gi", 4096), ("4G", 4000), ("4096M", 4096), ("4096m", 4096)]
)
def test_required_memory_is_in_mebibytes(written, mebibytes):
    policy = {"instanceRequirements": {"memory": {"min": written, "max": written}}}
    group = aws_manifest({}, {"mixedInstancesPolicy": policy}).groups["nodes"]
    assert instance_requirements(group)["MemoryMiB"] == {"Min": mebibytes, "Max": mebibytes}
