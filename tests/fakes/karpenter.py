"""Launches an instance from a NodePool and its EC2NodeClass, as Karpenter's AWS provider does.

The real one also makes a NodeClaim, chooses a type by price, and launches through CreateFleet.
"""

import base64
import json
import secrets

from tests.clouds.aws.account import NAME, stored
from tests.fakes import launches
from tests.fakes.aws import REGION


def stored_objects(aws, name=NAME):
    """By kind and name, the objects that the control plane is to apply."""
    own = json.loads(stored(aws, "add-ons/objects.json", name))["own"]
    return {(each["kind"], each["metadata"]["name"]): each for each in own}


def launch(aws, pool, node_class, cluster=NAME, region=REGION):
    ec2, spec, name = aws.client("ec2", region), node_class["spec"], pool["metadata"]["name"]
    tags = spec["tags"] | {
        f"kubernetes.io/cluster/{cluster}": "owned",
        "eks:eks-cluster-name": cluster,
        "karpenter.sh/nodepool": name,
        "karpenter.k8s.aws/ec2nodeclass": node_class["metadata"]["name"],
    }
    listed = [{"Key": key, "Value": value} for key, value in tags.items()]
    required = {
        each["key"]: each["values"] for each in pool["spec"]["template"]["spec"]["requirements"]
    }
    groups = _selected(
        ec2.describe_security_groups,
        spec["securityGroupSelectorTerms"],
        "SecurityGroups",
        "GroupId",
    )
    interface = {"DeviceIndex": 0, "Groups": groups}
    if "ipPrefixCount" in spec:
        interface |= {"Ipv6AddressCount": 1, "Ipv6PrefixCount": spec["ipPrefixCount"]}
    data = {
        "ImageId": spec["amiSelectorTerms"][0]["id"],
        "InstanceType": required.get("node.kubernetes.io/instance-type", ["c6a.large"])[0],
        "IamInstanceProfile": {"Name": spec["instanceProfile"]},
        "UserData": base64.b64encode(spec["userData"].encode()).decode(),
        "NetworkInterfaces": [interface],
        "BlockDeviceMappings": [
            {
                "DeviceName": each["deviceName"],
                "Ebs": {
                    "VolumeSize": int(each["ebs"]["volumeSize"].removesuffix("Gi")),
                    "DeleteOnTermination": each["ebs"]["deleteOnTermination"],
                },
            }
            for each in spec["blockDeviceMappings"]
        ],
        "TagSpecifications": [{"ResourceType": "volume", "Tags": listed}],
    }
    made = ec2.create_launch_template(
        LaunchTemplateName=f"karpenter.k8s.aws/{secrets.randbits(60)}",
        LaunchTemplateData=data,
        TagSpecifications=[{"ResourceType": "launch-template", "Tags": listed}],
    )["LaunchTemplate"]
    subnet, *_ = _selected(ec2.describe_subnets, spec["subnetSelectorTerms"], "Subnets", "SubnetId")
    with aws.mutex:
        backend = aws.ec2(region)
        return launches.launch(
            backend, backend.get_launch_template(made["LaunchTemplateId"]), subnet, tags
        ).id


def _selected(describe, terms, kind, key):
    found = []
    for term in terms:
        filters = [{"Name": f"tag:{k}", "Values": [v]} for k, v in term.get("tags", {}).items()]
        (one,) = [term["id"]] if "id" in term else (e[key] for e in describe(Filters=filters)[kind])
        found.append(one)
    return found
