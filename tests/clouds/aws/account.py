"""What an account holds, read without the product's help."""

import json
import re
from datetime import timedelta
from pathlib import Path

import yaml

from tests.fakes.aws import BUCKET, REGION

NAME = "shop.example.com"
ZONES = f"{REGION}a,{REGION}b,{REGION}c"
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl admin"


def holdings(aws, region=REGION):
    """By kind, each thing's description."""

    def of(service, operation, key, **more):
        return getattr(aws.client(service, region), operation)(**more).get(key, [])

    def ec2(kind):
        return of("ec2", "describe_" + re.sub("(?<=[a-z])(?=[A-Z])", "_", kind).lower(), kind)

    kinds = "Vpcs Subnets InternetGateways RouteTables SecurityGroups Addresses Volumes KeyPairs"
    kinds += " EgressOnlyInternetGateways LaunchTemplates"
    found = {kind: ec2(kind) for kind in kinds.split()}
    zones = of("route53", "list_hosted_zones", "HostedZones")
    return found | {
        "NatGateways": [each for each in ec2("NatGateways") if each["State"] != "deleted"],
        "Instances": [
            each
            for reservation in of("ec2", "describe_instances", "Reservations")
            for each in reservation["Instances"]
            if each["State"]["Name"] != "terminated"
        ],
        "Groups": of(
            "autoscaling", "describe_auto_scaling_groups", "AutoScalingGroups", MaxRecords=100
        ),
        "Balancers": of("elbv2", "describe_load_balancers", "LoadBalancers"),
        "TargetGroups": of("elbv2", "describe_target_groups", "TargetGroups"),
        "ClassicBalancers": of("elb", "describe_load_balancers", "LoadBalancerDescriptions"),
        "Roles": of("iam", "list_roles", "Roles"),
        "Profiles": of("iam", "list_instance_profiles", "InstanceProfiles"),
        "Issuers": of("iam", "list_open_id_connect_providers", "OpenIDConnectProviderList"),
        "Queues": of("sqs", "list_queues", "QueueUrls"),
        "Rules": of("events", "list_rules", "Rules"),
        "Records": [
            record
            for zone in zones
            for record in of(
                "route53",
                "list_resource_record_sets",
                "ResourceRecordSets",
                HostedZoneId=zone["Id"],
            )
        ],
        "Files": [
            file["Key"]
            for bucket in of("s3", "list_buckets", "Buckets")
            for file in of("s3", "list_objects_v2", "Contents", Bucket=bucket["Name"])
        ],
    }


def counts(aws, region=REGION):
    return {kind: len(found) for kind, found in holdings(aws, region).items()}


def age_instances(aws):
    """Make them too old to be still starting, so that a roll does not wait for them."""
    for instance in aws.ec2().all_instances():
        instance.launch_time -= timedelta(hours=1)


def tags(described):
    return {tag["Key"]: tag["Value"] for tag in described.get("Tags", ())}


def named(aws, kind, name):
    (found,) = (each for each in holdings(aws)[kind] if tags(each).get("Name") == name)
    return found


def stored(aws, path, name=NAME):
    return aws.client("s3").get_object(Bucket=BUCKET, Key=f"team/{name}/{path}")["Body"].read()


def changes(kw, arguments=f"update cluster {NAME}"):
    plan = json.loads(kw(f"{arguments} -o json"))
    return {f"{each['action']} {each['kind']} {each['name']}": each for each in plan["changes"]}


def assert_settled(kw, arguments="apply -f c.yaml"):
    """--detailed-exitcode would also need the cluster's API, which moto's instances do not run."""
    found = changes(kw, arguments)
    assert found == {}, found


def write(cluster=None, /, name=NAME, key=False, **groups):
    """A manifest of one zone, as c.yaml. A group that is None is left out."""
    zone = f"{REGION}a"
    spec = {"cloudProvider": "aws", "kubernetesApiAccess": ["192.0.2.0/24"]}
    spec |= {"subnets": [{"name": "a", "zone": zone}]} | (cluster or {})
    roles = {"main": {"role": "ControlPlane"}, "nodes": {"role": "Node"}}
    documents = [("Cluster", name, spec)] + [
        ("InstanceGroup", group, roles.get(group, {"role": "Node"}) | own)
        for group, own in ({"main": {}, "nodes": {}} | groups).items()
        if own is not None
    ]
    documents += [("SSHCredential", "admin", {"publicKey": KEY})] * key
    Path("c.yaml").write_text(
        yaml.safe_dump_all(
            {"apiVersion": "kubewright/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
            for kind, name, spec in documents
        )
    )
    return documents


APPLY = "apply -f c.yaml --cloudonly --yes"
# What a plan asks about the termination handler's queue, rules and lifecycle hooks.
HANDLER_CALLS = ("events:", "sqs:", "autoscaling:DescribeLifecycleHooks")


def existing_vpc(aws, cidr="172.20.0.0/16", *, ipv6=False):
    ec2 = aws.client("ec2")
    vpc = ec2.create_vpc(CidrBlock=cidr, AmazonProvidedIpv6CidrBlock=ipv6)["Vpc"]["VpcId"]
    if ipv6:
        ec2.create_egress_only_internet_gateway(VpcId=vpc)
    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc)
    return vpc


def existing_subnet(aws, vpc, cidr, zone=f"{REGION}a"):
    made = aws.client("ec2").create_subnet(VpcId=vpc, CidrBlock=cidr, AvailabilityZone=zone)
    return made["Subnet"]["SubnetId"]
