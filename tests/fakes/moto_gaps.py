"""Where moto does not do what AWS documents. The product knows nothing of these."""

import base64
import os
from functools import cache

from moto import backends
from moto.autoscaling.models import (
    AutoScalingBackend,
    FakeAutoScalingGroup,
    InstanceState,
    LifecycleHook,
)
from moto.autoscaling.responses import AutoScalingResponse
from moto.core import responses
from moto.core.responses import ActionResult
from moto.ec2.exceptions import VolumeInUseError
from moto.ec2.models.elastic_block_store import EBSBackend, VolumeAttachment
from moto.ec2.models.launch_templates import LaunchTemplate
from moto.ec2.models.nat_gateways import NatGateway
from moto.ec2.responses.elastic_block_store import ElasticBlockStore
from moto.ec2.responses.general import General
from moto.ec2.responses.launch_templates import LaunchTemplates
from moto.ec2.responses.nat_gateways import NatGateways
from moto.ec2.responses.route_tables import RouteTables
from moto.ec2.utils import parse_user_data
from moto.elbv2.models import AvailabilityZone, ELBv2Backend, FakeLoadBalancer
from moto.route53.responses import Route53
from moto.sqs.models import Queue

from tests.fakes import launches, warm_pools
from tests.fakes.patching import around

CONSOLES = {}
"""By instance, what it has written to its console."""


@cache
def mend():
    # Loading a thousand images would be most of each test.
    os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
    # moto works both out again for each request, which takes a quarter of its time.
    modules = list(backends.list_of_moto_modules())
    backends.list_of_moto_modules = lambda: modules
    responses.method_names_from_class = cache(responses.method_names_from_class)
    _mend_launches()
    _mend_others()
    _mend_updates()
    _mend_ec2()
    _mend_tokens()
    launches.mend_ipv6()
    warm_pools.mend()


def _mend_launches():
    @around(LaunchTemplate, "create_version")
    def template_data(original, template, data, description):
        """The template's own tags get into it, and later user data is kept as plain text."""
        listed = data.get("TagSpecifications", ())
        data["TagSpecifications"] = [e for e in listed if e["ResourceType"] != "launch-template"]
        if type(data.get("UserData")) is str:
            data["UserData"] = parse_user_data(data["UserData"])
        return original(template, data, description)

    @around(FakeAutoScalingGroup, "replace_autoscaling_group_instances")
    def launch(_, group, count, tags):
        """It launches version 1 in the first subnet, with no profile and two bare root volumes."""
        if any(each["ProcessName"] == "Launch" for each in group.suspended_processes):
            return
        for _ in range(count):
            protected = group.new_instances_protected_from_scale_in
            state = InstanceState(
                warm_pools.take(group) or launches.for_group(group, tags),
                warm_pools.state_after_launch(group),
                protected_from_scale_in=protected,
                autoscaling_group=group,
            )
            group.instance_states.append(state)

    @around(LifecycleHook, "__init__")
    def no_notification_target(original, hook, *arguments):
        """It invents one, with a role."""
        original(hook, *arguments)
        hook.role_arn = hook.notification_target_arn = None

    @around(AutoScalingBackend, "resume_processes")
    def launch_on_resuming(original, backend, name, processes):
        original(backend, name, processes)
        backend.set_desired_capacity(name, backend.autoscaling_groups[name].desired_capacity)


def _mend_others():
    @around(FakeLoadBalancer, "__init__")
    def default_scheme(original, balancer, **settings):
        original(balancer, **settings | {"scheme": settings.get("scheme") or "internet-facing"})

    for operation in ("create_auto_scaling_group", "update_auto_scaling_group"):

        @around(AutoScalingResponse, operation)
        def keep_lifetime(original, response):
            answer, name = original(response), response._get_param("AutoScalingGroupName")
            if (lifetime := response._get_param("MaxInstanceLifetime")) is not None:
                group = response.autoscaling_backend.autoscaling_groups[name]
                group.max_instance_lifetime = int(lifetime)
            return answer

    @around(Queue, "url")
    def queue_url(_, queue, request_url):
        """It answers with its own address."""
        return f"https://sqs.{queue.region}.amazonaws.com/{queue.account_id}/{queue.name}"

    @around(Route53, "create_hosted_zone")
    def private_by_its_vpc(original, response):
        if response._get_param("VPC.VPCId"):
            response.params.setdefault("HostedZoneConfig", {})["PrivateZone"] = True
        return original(response)


def _mend_updates():
    """An update leaves alone what it does not name."""

    @around(FakeAutoScalingGroup, "update")
    def keep_mixed_instances(original, group, **given):
        before = group.mixed_instances_policy
        original(group, **given)
        if not (given["launch_template"] or given["mixed_instances_policy"]):
            group.mixed_instances_policy = before

    @around(AutoScalingBackend, "delete_auto_scaling_group")
    def delete_protected_too(original, backend, name):
        """A forced deletion takes all instances. It spares those protected from scale-in."""
        group = backend.autoscaling_groups.get(name)
        for state in group.instance_states if group else ():
            state.protected_from_scale_in = False
        original(backend, name)

    @around(FakeAutoScalingGroup, "set_desired_capacity")
    def launch_them_all(original, group, capacity):
        """It rounds both the on-demand and the spot share down. AWS rounds the first one up."""
        policy = group.mixed_instances_policy
        group.mixed_instances_policy = policy and policy | {"InstancesDistribution": {}}
        try:
            original(group, capacity)
        finally:
            group.mixed_instances_policy = policy

    @around(Queue, "_set_attributes")
    def keep_policy(original, queue, attributes, *arguments):
        original(queue, {"Policy": getattr(queue, "policy", None)} | attributes, *arguments)


def _mend_ec2():
    @around(ELBv2Backend, "create_load_balancer")
    def keep_addresses(original, backend, **given):
        """It forgets the address that a subnet mapping names."""
        balancer = original(backend, **given)
        balancer.mappings = {each["SubnetId"]: each for each in given["subnet_mappings"] or ()}
        return balancer

    def zones(balancer):
        found = [AvailabilityZone(subnet) for subnet in balancer.subnets]
        for zone in found:
            named = getattr(balancer, "mappings", {}).get(zone.subnet_id, {})
            address = {key: value for key, value in named.items() if key != "SubnetId"}
            zone.load_balancer_addresses = [address] if address else None
        return found

    FakeLoadBalancer.availability_zones = property(zones)
    # It reports this only with the instance.
    VolumeAttachment.delete_on_termination = property(
        lambda each: each.instance.block_device_mapping[each.device].delete_on_termination
    )

    @around(NatGateway, "__init__")
    def default_modes(original, gateway, *arguments):
        """It reports neither, so Terraform would replace a gateway that it imports."""
        original(gateway, *arguments)
        gateway.availability_mode = "zonal"
        gateway.connectivity_type = gateway.connectivity_type or "public"

    @around(General, "get_console_output")
    def console(_, response):
        """It gives every instance the same text."""
        text = CONSOLES.get(response._get_param("InstanceId"), "")
        return ActionResult({"Output": base64.b64encode(text.encode()).decode()})

    @around(EBSBackend, "describe_volumes")
    def any_of_the_keys(original, backend, volume_ids=None, filters=None):
        """A filter's values are alternatives. It wants a volume to have every tag key."""
        if len(keys := (filters or {}).get("tag-key", ())) < 2:
            return original(backend, volume_ids, filters)
        found = (original(backend, volume_ids, filters | {"tag-key": [key]}) for key in keys)
        return list({volume.id: volume for volumes in found for volume in volumes}.values())

    @around(EBSBackend, "attach_volume")
    def attach_once(original, backend, volume_id, *arguments, **named):
        if attachment := backend.get_volume(volume_id).attachment:
            raise VolumeInUseError(volume_id, attachment.instance.id)
        return original(backend, volume_id, *arguments, **named)


def _mend_tokens():
    """EC2 answers a repeated ClientToken with the first answer, and makes nothing."""
    answers = {}
    for owner, operation in (
        (ElasticBlockStore, "create_volume"),
        (LaunchTemplates, "create_launch_template"),
        (NatGateways, "create_nat_gateway"),
        (RouteTables, "create_route_table"),
    ):

        @around(owner, operation)
        def once(original, response):
            if not (token := response._get_param("ClientToken")):
                return original(response)
            if token not in answers:
                answers[token] = original(response)
            return answers[token]
