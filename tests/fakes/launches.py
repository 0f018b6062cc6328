"""Launches an instance in moto as EC2 would, from a launch template's data."""

from ipaddress import IPv6Network
from itertools import count

from moto.ec2.models.elastic_network_interfaces import NetworkInterface
from moto.ec2.models.instances import Instance
from moto.ec2.models.subnets import Subnet
from moto.ec2.responses.subnets import Subnets
from moto.iam.models import iam_backends

from tests.fakes.patching import around

_NUMBERS = count(1)


def for_group(group, tags):
    template, subnets = group.ec2_launch_template, group.vpc_zone_identifier.split(",")
    used = [state.instance.subnet_id for state in group.instance_states]
    instance = launch(
        group.autoscaling_backend.ec2_backend,
        template,
        min(subnets, key=used.count),
        tags | {"aws:autoscaling:groupName": group.name},
    )
    instance.autoscaling_group = group
    return instance


def launch(ec2, template, subnet, tags):
    data = template.latest_version().data
    named, (interface,) = data.get("IamInstanceProfile", {}), data["NetworkInterfaces"]
    name = named.get("Name") or named.get("Arn", "").rpartition("/")[2]
    (instance,) = ec2.run_instances(
        *(data["ImageId"], 1, data.get("UserData"), interface["Groups"]),
        instance_type=data["InstanceType"],
        # Otherwise it searches all of its offerings, for nothing.
        is_instance_type_default=True,
        tags={"instance": tags},
        launch_template={"LaunchTemplateId": template.id, "Version": "$Latest"},
        associate_public_ip=interface.get("AssociatePublicIpAddress"),
        subnet_id=subnet,
        iam_instance_profile=iam_backends[ec2.account_id]["aws"].instance_profiles.get(name),
        block_device_mappings=data["BlockDeviceMappings"],
    ).instances
    instance.launch_data = data
    for each in (e for e in data["TagSpecifications"] if e["ResourceType"] == "volume"):
        volumes = [device.volume_id for device in instance.block_device_mapping.values()]
        ec2.create_tags(volumes, {tag["Key"]: tag["Value"] for tag in each["Tags"]})
    _give_ipv6(instance.nics[0], interface)
    return instance


def _give_ipv6(eni, asked):
    """moto gives an instance no prefix, and an IPv4 address even in a subnet that has none."""
    if eni.subnet.ipv6_native:
        assert asked.get("Ipv6AddressCount"), "an instance needs an address"
        assert not asked.get("AssociatePublicIpAddress"), "the subnet has no IPv4"
    if not asked.get("Ipv6AddressCount"):
        return
    (association,) = eni.subnet.ipv6_cidr_block_associations.values()
    first, number = IPv6Network(association["ipv6CidrBlock"]).network_address, next(_NUMBERS)
    eni.ipv6_addresses = [str(first + 0x100 + number)]
    if asked.get("Ipv6PrefixCount"):
        eni.ipv6_prefixes = [{"Ipv6Prefix": f"{first + (number << 48)}/80"}]


def mend_ipv6():
    NetworkInterface.ipv6_prefixes = None
    Instance.private_ip_address = property(
        lambda each: None if each.nics[0].subnet.ipv6_native else each.private_ip
    )
    Subnet.enable_dns64 = False
    # It nests each association's state twice.
    Subnet.ipv6_cidr_block_association_set = property(
        lambda subnet: list(subnet.ipv6_cidr_block_associations.values())
    )

    @around(Subnet, "__init__")
    def within_the_vpc(original, subnet, *arguments, **named):
        original(subnet, *arguments, **named)
        for each in subnet.ipv6_cidr_block_associations.values():
            of_vpc = subnet.ec2_backend.get_vpc(subnet.vpc_id).get_cidr_block_association_set(
                ipv6=True
            )
            wholes = (IPv6Network(whole["cidr_block"]) for whole in of_vpc)
            assert any(map(IPv6Network(each["ipv6CidrBlock"]).subnet_of, wholes))

    @around(Subnet, "get_available_subnet_ip")
    def link_local(original, subnet, **named):
        """As on AWS, it is only for the metadata service, and EC2 does not report it."""
        return (
            f"169.254.1.{next(_NUMBERS) % 250}" if subnet.ipv6_native else original(subnet, **named)
        )

    @around(Subnets, "modify_subnet_attribute")
    def dns64(original, response):
        if (value := response._get_param("EnableDns64.Value")) is not None:
            response.ec2_backend.get_subnet(response._get_param("SubnetId")).enable_dns64 = value
        return original(response)
