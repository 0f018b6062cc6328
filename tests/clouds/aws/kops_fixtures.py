"""kOps' own manifests, made real in moto, and what each must do there."""

import json
import re
from pathlib import Path

import yaml

from tests.clouds.aws.account import (
    age_instances,
    assert_settled,
    counts,
    existing_subnet,
    existing_vpc,
    holdings,
)
from tests.fakes.aws import REGION, UBUNTU
from tests.spec.samples import SHARED

FILES = {file.stem: file for file in sorted((SHARED / "kops").glob("**/manifests/*.yaml"))}
_COUNTED = """vpc subnet internet_gateway nat_gateway security_group autoscaling_group
    launch_template ebs_volume lb lb_target_group egress_only_internet_gateway"""


def take(aws, name):
    """Write the fixture as c.yaml, and return its cluster's name."""
    Path("c.yaml").write_text(text := localised(aws, FILES[name].read_text()))
    return re.search(r"^  name: (\S+)", text, re.MULTILINE)[1].strip('"')


def assert_applies_settles_and_deletes(aws, kw, cluster):
    before = counts(aws)
    remove_own = _make_what_is_in_the_clusters_vpc(aws, kw)
    kw("apply -f c.yaml --cloudonly --yes")
    if Path("first.yaml").exists():
        age_instances(aws)
        kw(f"rolling-update cluster {cluster} --cloudonly --yes")
    assert counts(aws)["Instances"] >= 1
    assert_settled(kw)
    remove_own()
    kept = re.findall(
        r"volume (\S+), of the group \S+ stays", str(kw.run(f"delete cluster {cluster}"))
    )
    assert bool(kept) == ("deleteOnTermination: false" in Path("c.yaml").read_text()), kept
    kw(f"delete cluster {cluster} --yes")
    for volume in kept:
        aws.client("ec2").delete_volume(VolumeId=volume)
    after = counts(aws)
    assert after == before, {kind: after[kind] - before[kind] for kind in after}


def _make_what_is_in_the_clusters_vpc(aws, kw):
    """Some fixtures name security groups or NAT gateways, and also have the cluster make its VPC.

    On AWS that can only come about in two steps, so the cluster is first built without them.
    Returns a function that deletes them again.
    """
    text, ec2, made = Path("c.yaml").read_text(), aws.client("ec2"), {}
    names = set() if "networkID:" in text else set(re.findall(r"\b(?:sg|nat)-\w+", text))
    if names:
        Path("first.yaml").write_text(re.sub(r".*\b(sg|nat)-\w+.*\n", "", text))
        kw("apply -f first.yaml --cloudonly --yes")
        *_, subnet = (each for each in holdings(aws)["Subnets"] if not each["DefaultForAz"])
    for name in names:
        if name.startswith("sg-"):
            group = {"GroupName": f"x{name}", "Description": "-", "VpcId": subnet["VpcId"]}
            made[name] = ec2.create_security_group(**group)["GroupId"]
        else:
            gateway = ec2.create_nat_gateway(
                SubnetId=subnet["SubnetId"], ConnectivityType="private"
            )
            made[name] = gateway["NatGateway"]["NatGatewayId"]
    Path("c.yaml").write_text(re.sub(r"\b(sg|nat)-\w+", lambda id_: made.get(id_[0], id_[0]), text))

    def remove():
        for each in made.values():
            if each.startswith("sg-"):
                ec2.delete_security_group(GroupId=each)
            else:
                ec2.delete_nat_gateway(NatGatewayId=each)

    return remove


def generate(aws, kw, name):
    """Return the directory of c.yaml's Terraform code."""
    _make_what_is_in_the_clusters_vpc(aws, kw)
    kw(f"apply -f c.yaml --target terraform --out modules/{name} --yes")
    return Path("modules", name).absolute()


def generated_with_kops_labels(aws, kw, name):
    code = ((directory := generate(aws, kw, name)) / "kubernetes.tf").read_text()
    text = FILES[name].with_suffix(".resources.json").read_text().replace("us-test-1", REGION)
    for kind in _COUNTED.split():
        ours = re.findall(rf'^resource "aws_{kind}" "(.*)"', code, re.MULTILINE)
        # There is no kops-controller here, so nothing would be behind its target group.
        theirs = [e for e in json.loads(text).get(f"aws_{kind}", ()) if "kops-controller" not in e]
        assert sorted(ours) == sorted(theirs), (name, kind, ours, theirs)
    return directory


def localised(aws, text):
    """One of kOps' fixtures, whose imaginary region, ids and buckets become real ones in moto."""
    ec2 = aws.client("ec2")
    text = text.replace("us-test-1", REGION).replace("arn:aws-test:", "arn:aws:")
    text = text.replace("memfs://discovery", "s3://discovery").replace(
        ":000000000000:", ":123456789012:"
    )
    text = re.sub(r"(?<=:iam::)\d+", "123456789012", text)
    # No zone of moto's offers it any more.
    text = text.replace("m3.medium", "m5.large")
    text = re.sub(r"\bsg-[-\w]+", lambda name: "sg-" + name[0][3:].replace("-", ""), text)
    documents = list(filter(None, yaml.safe_load_all(text)))
    spec, real = documents[0]["spec"], {}
    aws.add_zone("example.com")
    aws.client("s3").create_bucket(Bucket="discovery.example.com")
    aws.add_image(
        "ami-resolute", UBUNTU.format("amd64", "20220404").replace("noble-24", "resolute-26")
    )
    if spec.get("networkID"):
        cidr = spec.get("networkCIDR", "172.20.0.0/16")
        real[spec["networkID"]] = vpc = existing_vpc(aws, cidr, ipv6="ipv6CIDR" in text)
        for subnet in (each for each in spec["subnets"] if each.get("id")):
            real[subnet["id"]] = existing_subnet(
                aws, vpc, subnet["cidr"], subnet.get("zone", f"{REGION}a")
            )
        for name in set(re.findall(r"\bnat-\w+", text)):
            address = ec2.allocate_address()["AllocationId"]
            made = ec2.create_nat_gateway(SubnetId=list(real.values())[1], AllocationId=address)
            real[name] = made["NatGateway"]["NatGatewayId"]
        for name in set(re.findall(r"\bsg-\w+", text)):
            real[name] = ec2.create_security_group(
                GroupName=f"x{name}", Description="-", VpcId=vpc
            )["GroupId"]
    if spec.get("topology", {}).get("dns", {}).get("type") == "Private":
        vpc = real.get(spec.get("networkID")) or existing_vpc(aws, "10.98.0.0/16")
        private = {"PrivateZone": True}
        # Route 53 takes the API's record only in a zone above it, which the imaginary one is not.
        real[f"dnsZone: {spec['dnsZone']}"] = "dnsZone: " + aws.add_zone(
            "example.com.", HostedZoneConfig=private, VPC={"VPCId": vpc, "VPCRegion": REGION}
        )
    real |= _outside_the_vpc(aws, text)
    for old in sorted(real, key=len, reverse=True):
        text = text.replace(old, real[old])
    return text


def _outside_the_vpc(aws, text):
    ec2, real = aws.client("ec2"), {}
    for arn in set(re.findall(r"arn:aws:acm:\S+", text)):
        real[arn] = aws.client("acm").request_certificate(DomainName="a.example.com")[
            "CertificateArn"
        ]
    for name in set(re.findall(r"\btgw-\w+", text)):
        real[name] = ec2.create_transit_gateway()["TransitGateway"]["TransitGatewayId"]
    for name in set(re.findall(r"\beipalloc-\w+", text)):
        real[name] = ec2.allocate_address()["AllocationId"]
    for name in set(re.findall(r":instance-profile/(\S+)", text)):
        aws.client("iam").create_instance_profile(InstanceProfileName=name.strip('"'))
    real |= _balancers(aws, text)
    for arn in set(re.findall(r"arn:aws:iam::\d+:policy/[-\w]+", text)):
        statement = {"Effect": "Allow", "Action": "iam:ChangePassword", "Resource": "*"}
        document = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        aws.client("iam").create_policy(PolicyName=arn.rpartition("/")[2], PolicyDocument=document)
    return real


def _balancers(aws, text):
    for name in set(re.findall(r"loadBalancerName: (\S+)", text)):
        listener = {"Protocol": "tcp", "LoadBalancerPort": 80, "InstancePort": 80}
        aws.client("elb").create_load_balancer(
            LoadBalancerName=name, Listeners=[listener], AvailabilityZones=[f"{REGION}a"]
        )
    arns = set(re.findall(r"targetGroupArn: (\S+)", text))
    vpc = arns and existing_vpc(aws, "10.99.0.0/16")
    return {
        arn: aws.client("elbv2").create_target_group(
            Name=arn.split("/")[1], Protocol="TCP", Port=80, VpcId=vpc
        )["TargetGroups"][0]["TargetGroupArn"]
        for arn in arns
    }
