"""A cluster's EC2 instances. Autoscaling groups launch them, so a launch waits for the group."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from kubewright.clock import wait_until
from kubewright.clouds.aws import inventory, missing_images, tag_names
from kubewright.clouds.aws.api import Aws, Raw, tag_list, tags_of
from kubewright.clouds.aws.bucket import Bucket
from kubewright.clouds.aws.drivers.machines import autoscaling_group, autoscaling_groups, staying
from kubewright.clouds.aws.drivers.warm_pools import warmed_instances
from kubewright.clouds.aws.machine_spec import machine_config
from kubewright.clouds.aws.model.context import ModelContext
from kubewright.clouds.aws.model.karpenter import NODE_CLASSES
from kubewright.clouds.aws.model.termination_queue import hook_name
from kubewright.clouds.aws.ssh import ssh_command
from kubewright.clouds.fleet import Fleet, Launch, Machine
from kubewright.errors import TemporaryError
from kubewright.kube.client import Client, Object
from kubewright.node.agent import store_layout
from kubewright.node.agent.annotation import FAILING_DAEMONS, RESOLVES_DNS
from kubewright.node.agent.console import agent_lines, first_failure
from kubewright.node.agent.requests import NOTIFICATION, send_request
from kubewright.node.agent.store_layout import request_file
from kubewright.node.config.etcd import members
from kubewright.node.config.machine import MachineConfig
from kubewright.node.host.publishing import published_config
from kubewright.node.init.interface import Failure
from kubewright.pki.keyring import Keyring
from kubewright.spec.model.roles import Role
from kubewright.store import wrapping
from kubewright.store.cluster import BACKUPS
from kubewright.store.keys import STORE_KEY, StoreKey

# Reading a console is a call for each instance, so it is for those that are new or never joined.
_WATCHED_FOR = timedelta(hours=1)
_CONSOLE_SECONDS = 15
_GONE = ("InvalidInstanceID.NotFound",)


class AwsFleet(Fleet):
    join_time = timedelta(minutes=7)
    poll_seconds = 3

    def __init__(self, aws: Aws, context: ModelContext, store: Bucket) -> None:
        self._aws, self._context, self._store = aws, context, store
        self._stored: dict[str, MachineConfig] = {}
        self._settled: set[str] = set()
        self._handed_out: set[str] = set()
        self._consoles: dict[str, tuple[float, list[str]]] = {}

    @cached_property
    def configs(self) -> Mapping[str, MachineConfig]:
        return {name: machine_config(self._context, name) for name in self._context.manifest.groups}

    @property
    def backups_url(self) -> str:
        return f"{self._context.store_url}/{BACKUPS}"

    def machine(self, name: str) -> Machine | None:
        if not (found := self._instances(instance_id=name)) or _is_bastion(found[0]):
            return None
        if tag_names.CONTROL_PLANE in tags_of(found[0]):
            return next((each for each in self._control_plane() if each.name == name), None)
        return self._machine(found[0])

    def machines(self) -> list[Machine]:
        found = self._staying(each for each in self._instances() if not _is_bastion(each))
        return self._placed(found)

    def bastions(self) -> list[Machine]:
        if not self._context.groups(Role.BASTION):
            return []
        return self._staying(self._instances(tag_key=tag_names.BASTION))

    def warmed(self) -> list[Machine]:
        if not self._context.aws_status.has_had_warm_pools:
            return []
        names = {
            name
            for group in autoscaling_groups(self._aws, self._context.cluster_id)
            for name, state in warmed_instances(self._aws, group).items()
            if "Terminat" not in state
        }
        found = self._instances() if names else ()
        return [self._machine(each) for each in found if each["InstanceId"] in names]

    def node_pool_lag(self, client: Client, group: str) -> str | None:
        node_class = client.get(f"{NODE_CLASSES}/{group}") or {}
        tags = node_class.get("spec", {}).get("tags", {})
        if tags.get(tag_names.CONFIG) != self.configs[group].digest:
            return "the control plane has not applied its EC2NodeClass yet"
        conditions = node_class.get("status", {}).get("conditions", ())
        ready: Object = next((each for each in conditions if each["type"] == "Ready"), {})
        is_current = ready.get("observedGeneration") == node_class["metadata"]["generation"]
        if is_current and ready["status"] == "True":
            return None
        return (
            f"its EC2NodeClass is not Ready: {ready.get('message') or 'Karpenter has not seen it'}"
        )

    def shell_command(self, name: str, command: Sequence[str], user: str | None) -> list[str]:
        (instance,) = (each for each in self._instances() if each["InstanceId"] == name)
        return ssh_command(self._aws, self._context, instance, command, user)

    def config_of(self, machine: Machine) -> MachineConfig:
        digest, _, held_back = machine.digest.partition("@")
        known = {config.digest: config for config in self.configs.values()} | self._stored
        if digest not in known:
            found = published_config(self._store, digest, self.store_key)
            known[digest] = self._stored[digest] = found
        config = known[digest]
        return (
            replace(config, versions=config.versions | {"kubernetes": held_back})
            if held_back
            else config
        )

    @cached_property
    def store_key(self) -> StoreKey:
        return StoreKey(self._store, STORE_KEY, self._context.store_url, wrapping.unwrap)

    def launch(self, requests: Sequence[Launch], keyring: Keyring) -> list[str]:
        for request in requests:
            if request.replaces:
                self._detach(request.group, request.replaces)
        counts = Counter(request.group for request in requests)
        fresh = {group: self._newest(group, count) for group, count in counts.items()}
        names = []
        for request in (each for each in requests if fresh[each.group]):
            names.append(name := fresh[request.group].pop())
            if request.replaces:
                self._tag(name, {tag_names.REPLACES: request.replaces})
        self._handed_out.update(names)
        return names

    def check_can_launch(self, groups: Collection[str]) -> None:
        missing_images.refuse(self._aws, self._context, groups)

    def suspend_launches(self, group: str) -> None:
        self._launching(group, "suspend_processes")

    def resume_launches(self, group: str) -> None:
        self._launching(group, "resume_processes")

    def remove_warmed(self, name: str) -> None:
        self._aws.call("ec2", "terminate_instances", InstanceIds=[name], ignore=_GONE)

    def _launching(self, group: str, operation: str) -> None:
        for each in autoscaling_groups(self._aws, self._context.cluster_id):
            if tags_of(each).get(tag_names.GROUP) == group:
                given = {"AutoScalingGroupName": each["AutoScalingGroupName"]}
                self._aws.call("autoscaling", operation, ScalingProcesses=["Launch"], **given)

    def start(self, name: str) -> None:
        self._aws.call(
            "ec2", "start_instances", InstanceIds=[name], retry_on=["IncorrectInstanceState"]
        )

    def renew_certificates(self, name: str, keyring: Keyring, *, reboot: bool) -> None:
        """Reboot if asked to.

        The agent renews certificates by itself, at the latest when it starts.
        """
        if reboot:
            self._aws.call("ec2", "reboot_instances", InstanceIds=[name])

    def set_deregistered(self, name: str, deregistered: bool) -> None:
        """Tag the instance, so that workers stop using it.

        Its group deregisters it from load balancers.
        """
        self._tag(name, {tag_names.DEREGISTERED: json.dumps(deregistered)})

    def request(self, name: str, request: str, **arguments: str) -> Any:
        if not any(tag_names.KEYS in tags_of(each) for each in self._instances(instance_id=name)):
            raise TemporaryError(f"the agent on {name} has not started")
        return send_request(self._store, self._aws.clock, name, request, arguments)

    def scale_in(self, name: str) -> None:
        found = self._instances(instance_id=name)
        group = tags_of(found[0])[tag_names.GROUP] if found else ""
        if not (spec := self._context.manifest.groups.get(group)):
            return self.remove(name)
        described = autoscaling_group(self._aws, full := self._group_name(group))
        size = described.get("DesiredCapacity", 0)
        if name not in staying(described) or size <= spec.maximum:
            return self.remove(name)
        # Where Terraform has yet to lower it, AWS would refuse to go below the minimum.
        if described["MinSize"] > spec.minimum:
            self._set_bounds(full, MinSize=spec.minimum)
        self.remove(name, shrinks=True)
        # Read again: a maximum below the desired size would terminate another instance.
        size = autoscaling_group(self._aws, full)["DesiredCapacity"]
        return self._set_bounds(full, MaxSize=max(size, spec.maximum))

    def _set_bounds(self, group: str, **bounds: Any) -> None:
        self._aws.call(
            *("autoscaling", "update_auto_scaling_group"),
            AutoScalingGroupName=group,
            retry_on=["ScalingActivityInProgress", "ResourceContention"],
            **bounds,
        )

    def remove(self, name: str, *, shrinks: bool = False) -> None:
        if not (found := self._instances(instance_id=name)):
            return
        tags = tags_of(found[0])
        if tags[tag_names.GROUP] not in self._context.manifest.groups:
            self.suspend_launches(tags[tag_names.GROUP])
        is_in_a_group = tags.keys().isdisjoint((tag_names.DETACHED, tag_names.NODE_POOL))
        ended = is_in_a_group and self._aws.call(
            *("autoscaling", "terminate_instance_in_auto_scaling_group"),
            InstanceId=name,
            ShouldDecrementDesiredCapacity=shrinks,
            retry_on=["ScalingActivityInProgress"],
            ignore=["not found"],
        )
        if not ended:
            self._aws.call("ec2", "terminate_instances", InstanceIds=[name], ignore=_GONE)
        if tag_names.CONTROL_PLANE in tags:
            self._wait(f"{name} to end", lambda: self._still_runs(name, tags))
            self._store.remove(request_file(name, NOTIFICATION))

    def _still_runs(self, name: str, tags: Mapping[str, str]) -> str | None:
        """Return why the instance is not terminated yet, and release it from its lifecycle hook.

        The termination handler may have run on this very instance, which keeps etcd's volumes
        meanwhile.
        """
        alive = (*inventory.LIVING, "shutting-down")
        if not self._instances(instance_id=name, instance_state_name=alive):
            return None
        group = autoscaling_group(self._aws, tags["Name"])
        states = {each["InstanceId"]: each["LifecycleState"] for each in group.get("Instances", ())}
        if states.get(name) == "Terminating:Wait":
            self._aws.call(
                *("autoscaling", "complete_lifecycle_action"),
                AutoScalingGroupName=tags["Name"],
                LifecycleHookName=hook_name(tags[tag_names.GROUP]),
                InstanceId=name,
                LifecycleActionResult="CONTINUE",
                # Without the permission, the hook's timeout releases it.
                ignore=["No active Lifecycle Action", "AccessDenied"],
            )
        return "it runs"

    def failure(self, name: str) -> Failure | None:
        return None if name in self._settled else first_failure(self._console(name))

    def crash_looping(self, machine: Machine, node: Object | None) -> list[str]:
        """Return the daemons that the agent has listed on the Node.

        A console is a call for each instance.
        """
        annotations = node["metadata"].get("annotations", {}) if node else {}
        return str(annotations.get(FAILING_DAEMONS, "")).split()

    def log(self, name: str, daemon: str) -> str:
        machine = self.machine(name)
        if machine and machine.serving and daemon != "agent":
            return str(self.request(name, "log", service=daemon))
        return "".join(f"{line}\n" for line in self._console(name))

    def resolves(self, node: Object, server: str, host: str) -> bool | None:
        """Return what the instance's agent has recorded on its Node."""
        result = node["metadata"].get("annotations", {}).get(RESOLVES_DNS)
        return None if result is None else result == "true"

    def _instances(self, **filters: Any) -> list[Raw]:
        cluster_id = self._context.cluster_id
        return inventory.instances(self._aws, cluster_id, **filters) if cluster_id else []

    def _staying(self, instances: Iterable[Raw]) -> list[Machine]:
        """Return the machines, without those that are being terminated or are in a warm pool."""
        found = sorted(
            instances, key=lambda e: (tags_of(e)[tag_names.GROUP], e["LaunchTime"], e["InstanceId"])
        )
        machines = {each["InstanceId"]: self._machine(each) for each in found}
        for group in autoscaling_groups(self._aws, self._context.cluster_id) if found else ():
            for each in group["Instances"]:
                if each["LifecycleState"].startswith("Terminat"):
                    machines.pop(each["InstanceId"], None)
            for name in warmed_instances(self._aws, group):
                machines.pop(name, None)
            _pair_up(machines, group)
        return list(machines.values())

    def _control_plane(self) -> list[Machine]:
        return self._placed(self._staying(self._instances(tag_key=tag_names.CONTROL_PLANE)))

    def _machine(self, instance: Raw) -> Machine:
        name, tags = instance["InstanceId"], tags_of(instance)
        if tag_names.KEYS in tags and self._aws.clock.now() - instance["LaunchTime"] > _WATCHED_FOR:
            self._settled.add(name)
        group = self._context.manifest.groups.get(tags[tag_names.GROUP])
        held_back = f"@{tags[tag_names.HELD_BACK]}" if tag_names.HELD_BACK in tags else ""
        return Machine(
            name,
            tags[tag_names.GROUP],
            tag_names.CONTROL_PLANE in tags,
            inventory.address(instance, ipv6=self._context.spec.is_ipv6),
            tags.get(tag_names.CONFIG, "") + held_back,
            booted=instance["LaunchTime"]
            if instance["State"]["Name"] in inventory.LIVING[:2]
            else None,
            replaces=tags.get(tag_names.REPLACES),
            keys=tags.get(tag_names.KEYS, ""),
            expires=datetime.fromisoformat(tags[tag_names.EXPIRES])
            if tag_names.EXPIRES in tags
            else None,
            deregistered=tags.get(tag_names.DEREGISTERED) == "true",
            detached=tag_names.DETACHED in tags,
            api_server=tag_names.API_SERVER in tags,
            zone=instance["Placement"]["AvailabilityZone"],
            machine_type=instance["InstanceType"],
            spot=instance.get("InstanceLifecycle") == "spot",
            unlisted_type=bool(
                group and group.lists_types and instance["InstanceType"] not in group.machine_types
            ),
        )

    def _placed(self, machines: list[Machine]) -> list[Machine]:
        """Return the machines with their etcd members.

        One with no volume yet stands for a free member.
        """
        if not any(machine.control_plane for machine in machines):
            return machines
        volumes = inventory.etcd_volumes(self._aws, self._context.cluster_id)
        holders = {
            inventory.attached_instance(each): tags_of(each)[tag_names.MEMBER] for each in volumes
        }
        held = {m.name: holders[m.name] for m in machines if m.name in holders}
        free = {
            m: group
            for m, group in members(self._context.manifest).items()
            if m not in held.values()
        }
        for machine in (each for each in machines if each.control_plane and each.name not in held):
            if member := next((m for m, group in free.items() if group == machine.group), None):
                held[machine.name] = member
                del free[member]
        serving = store_layout.api_servers(self._store).addresses
        return [
            replace(m, etcd_member=held.get(m.name), serving=bool(m.booted) and m.name in serving)
            for m in machines
        ]

    def _group_name(self, group: str) -> str:
        return self._context.names.group(group, self._context.manifest.groups[group].role)

    def _detach(self, group: str, name: str) -> None:
        """Detach an instance from its group, which launches another while it goes on running."""
        full = self._group_name(group)
        if name in staying(autoscaling_group(self._aws, full)):
            self._tag(name, {tag_names.DETACHED: full})
            self._aws.call(
                *("autoscaling", "detach_instances"),
                AutoScalingGroupName=full,
                InstanceIds=[name],
                ShouldDecrementDesiredCapacity=False,
                retry_on=["ScalingActivityInProgress", "ResourceContention"],
            )

    def _newest(self, group: str, count: int) -> list[str]:
        """Wait until the group has its size, and return its newest instances, the newest last."""
        full, found = self._group_name(group), list[Raw]()

        def pending_reason() -> str | None:
            described = autoscaling_group(self._aws, full)
            names = set(staying(described))
            listed = self._instances(**{f"tag:{tag_names.GROUP}": group})
            found[:] = [each for each in listed if each["InstanceId"] in names]
            if len(found) >= max(described.get("DesiredCapacity", 0), 1):
                return None
            latest: Raw = {"AutoScalingGroupName": full, "MaxRecords": 1}
            activities = self._aws.call("autoscaling", "describe_scaling_activities", **latest)
            why = "".join(
                f": {e['StatusMessage']}"
                for e in activities["Activities"]
                if e.get("StatusMessage")
            )
            return f"it has {len(found)} of {described.get('DesiredCapacity', 0)} instances{why}"

        self._wait(f"{full} to launch", pending_reason)
        found.sort(
            key=lambda each: (each["InstanceId"] not in self._handed_out, each["LaunchTime"])
        )
        return [each["InstanceId"] for each in found[-count:]]

    def _tag(self, name: str, tags: dict[str, str]) -> None:
        given: Raw = {"Resources": [name], "Tags": tag_list(tags)}
        self._aws.call("ec2", "create_tags", ignore=_GONE, **given)

    def _console(self, name: str) -> list[str]:
        now = self._aws.clock.monotonic()
        if name not in self._consoles or now - self._consoles[name][0] > _CONSOLE_SECONDS:
            self._consoles[name] = now, agent_lines(self._console_output(name))
        return self._consoles[name][1]

    def _console_output(self, name: str) -> str:
        asked: Raw = {"InstanceId": name, "ignore": ["NotFound", "UnsupportedOperation"]}
        # Only Nitro instances can give the latest output. The others give that of their boot.
        found = self._aws.call("ec2", "get_console_output", Latest=True, **asked)
        return str(
            (found or self._aws.call("ec2", "get_console_output", **asked)).get("Output", "")
        )

    def _wait(self, goal: str, pending_reason: Callable[[], str | None]) -> None:
        fix = "Run the command again to go on waiting."
        clock, seconds = self._aws.clock, self.poll_seconds
        wait_until(pending_reason, goal=goal, timeout=900, clock=clock, interval=seconds, fix=fix)


def _pair_up(machines: dict[str, Machine], group: Raw) -> None:
    """Pair detached instances with replacements that an interrupted roll did not get to tag."""
    inside, name = set(staying(group)), tags_of(group).get(tag_names.GROUP)
    own = [each for each in machines.values() if each.group == name]
    replaced = {each.replaces for each in own}
    old = [m.name for m in own if m.detached and m.name not in inside | replaced]
    new = [m for m in reversed(own) if m.name in inside and m.replaces not in machines]
    if len(inside) >= group["DesiredCapacity"]:
        for detached, machine in zip(old, new, strict=False):
            machines[machine.name] = replace(machine, replaces=detached)


def _is_bastion(instance: Raw) -> bool:
    return tag_names.BASTION in tags_of(instance)
