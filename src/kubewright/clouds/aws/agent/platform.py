"""EC2 as the agent's platform."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from ipaddress import ip_address
from typing import Any

import urllib3

from kubewright.clock import Clock
from kubewright.clouds.aws import inventory, tag_names
from kubewright.clouds.aws.agent import identity, volumes, warm_pool
from kubewright.clouds.aws.agent.controllers import give_credentials
from kubewright.clouds.aws.agent.network import release_secondary_enis
from kubewright.clouds.aws.api import Aws, Raw, tag_list, tags_of, where
from kubewright.clouds.aws.bucket import Bucket
from kubewright.errors import KubewrightError, TemporaryError
from kubewright.kube.client import Client, Object
from kubewright.kube.volumes import retained_volumes
from kubewright.node.agent.platform import (
    HostInfo,
    HostPlatform,
    HostReport,
    JoinRefused,
    PeriodicTask,
    boot_settings,
)
from kubewright.node.commands import run
from kubewright.node.config.machine import MachineConfig
from kubewright.store import aws_kms


class Ec2Platform(HostPlatform):
    def __init__(self) -> None:
        boot = boot_settings()
        self.cluster_id, self._is_ipv6 = boot["cluster_id"], boot.get("ip_family") == "ipv6"
        self._has_warm_pool = "warm_pool" in boot

    @classmethod
    def open_store(cls, url: str) -> Bucket:
        return Bucket(Aws(boot_settings()["store_region"], Clock()), url)

    def this_host(self) -> HostInfo:
        address = _metadata("meta-data/ipv6") if self._is_ipv6 else self.document["privateIp"]
        return HostInfo(self.name, str(ip_address(address)), self.document["availabilityZone"])

    def prove_identity(self) -> dict[str, str]:
        return identity.sign(self.aws, self.cluster_id)

    def verify_identity(self, proof: Mapping[str, str]) -> HostInfo:
        role, name = identity.caller(self.aws, self.document["accountId"], self.cluster_id, proof)
        if not (instance := self.instance(name)):
            raise TemporaryError(f"{name} is not an instance of this cluster")
        # Whoever may assume a role chooses the name of the session, so the role must be its own.
        if role not in identity.roles_of(self.aws, instance):
            raise JoinRefused(f"{role} is not the role of {name}")
        return self._host_info(instance)

    def find_host(self, name: str) -> HostInfo | None:
        return self._host_info(instance) if (instance := self.instance(name)) else None

    def control_plane(self) -> list[HostInfo]:
        instances = inventory.instances(self.aws, self.cluster_id, tag_key=tag_names.CONTROL_PLANE)
        members = {
            inventory.attached_instance(volume): tags_of(volume)[tag_names.MEMBER]
            for volume in inventory.etcd_volumes(self.aws, self.cluster_id)
            if tags_of(volume)[tag_names.ETCD] == "main"
        }
        return [
            replace(self._host_info(each), etcd_member=members.get(each["InstanceId"]))
            for each in instances
        ]

    def api_servers(self) -> list[HostInfo]:
        instances = inventory.instances(
            self.aws, self.cluster_id, tag_key=tag_names.API_SERVER, instance_state_name="running"
        )
        return list(map(self._host_info, instances))

    def is_in_warm_pool(self) -> bool:
        return self._has_warm_pool and warm_pool.is_warming(self.aws, self.name)

    def finish_launch(self) -> None:
        if self._has_warm_pool:
            warm_pool.complete_hook(self.aws, self.name)

    def report(self, name: str, report: HostReport) -> None:
        expires = report.certificates_expire
        tags = {
            tag_names.KEYS: report.keys_stamp,
            tag_names.EXPIRES: expires.isoformat() if expires else "",
            tag_names.HELD_BACK: report.held_back_at,
        }
        self.tag(name, {key: value for key, value in tags.items() if value})

    def mount_etcd_disks(self, etcds: Sequence[str]) -> str:
        return volumes.take_member(self.aws, self.cluster_id, self.instance(self.name), etcds)

    def unwrap_key(self, cluster: str, recipient: str, wrapped: str) -> bytes:
        return aws_kms.unwrap(cluster, recipient, wrapped)

    def prepare_network(self, config: MachineConfig) -> None:
        if config.settings["podsUseEnis"]:
            release_secondary_enis(self.document["privateIp"])
        run("systemctl", "try-restart", "systemd-networkd", tolerated=(1, 5))

    def load_balancer_name(self, config: MachineConfig) -> str | None:
        if not (name := config.settings.get("loadBalancer")):
            return ""
        asked = {"Names": [name], "ignore": ["NotFound"]}
        found = self.aws.pages("elbv2", "describe_load_balancers", "LoadBalancers", **asked)
        return str(found[0]["DNSName"].lower()) if found else None

    def publish_api_servers(self, config: MachineConfig, hosts: Sequence[HostInfo]) -> None:
        if not (record := config.settings.get("record")):
            return
        addresses = (
            each.address if record["private"] else each.public_address or each.address
            for each in hosts
        )
        values = [{"Value": address} for address in sorted(addresses)]
        content = {"Name": record["name"], "Type": "A", "TTL": 60, "ResourceRecords": values}
        self.aws.call(
            *("route53", "change_resource_record_sets"),
            HostedZoneId=record["zone"],
            ChangeBatch={"Changes": [{"Action": "UPSERT", "ResourceRecordSet": content}]},
        )

    def chart_variables(self) -> Mapping[str, Callable[[], str]]:
        def ipv6_cidr() -> str:
            interface = f"meta-data/network/interfaces/macs/{_metadata('meta-data/mac')}"
            return _metadata(f"{interface}/vpc-ipv6-cidr-blocks").split()[0]

        return {"VPC_ID": lambda: self.instance(self.name)["VpcId"], "IPV6_CIDR": ipv6_cidr}

    def adapt_add_on(self, release: Mapping[str, Any], objects: list[Object]) -> None:
        give_credentials(objects, release, self.aws.region)

    def periodic_tasks(
        self, config: MachineConfig, api: Callable[[], Client]
    ) -> list[PeriodicTask]:
        if not config.control_plane:
            return []
        return [
            PeriodicTask("grow etcd's volumes", 600, partial(volumes.grow, config.etcds)),
            PeriodicTask(
                "tag retained volumes", 60, lambda: self._tag_retained(api()), leader_only=True
            ),
        ]

    @cached_property
    def document(self) -> Raw:
        """The instance identity document, from the metadata service."""
        return dict(json.loads(_metadata("dynamic/instance-identity/document")))

    @property
    def name(self) -> str:
        return str(self.document["instanceId"])

    @cached_property
    def aws(self) -> Aws:
        return Aws(self.document["region"], Clock())

    def instance(self, name: str) -> Raw:
        """Describe an instance of this cluster. The result is empty if it was terminated."""
        return next(iter(inventory.instances(self.aws, self.cluster_id, instance_id=name)), {})

    def tag(self, resource: str, tags: dict[str, str]) -> None:
        self.aws.call("ec2", "create_tags", Resources=[resource], Tags=tag_list(tags))

    def _tag_retained(self, api: Client) -> None:
        """Tag the volumes with the Retain policy, so that deleting the cluster keeps them."""
        retained = retained_volumes(api)
        ours = where(**{f"tag:{tag_names.MADE_FOR}": self.cluster_id})
        for volume in self.aws.pages("ec2", "describe_volumes", "Volumes", Filters=ours):
            name, is_tagged = volume["VolumeId"], tag_names.RETAINED in tags_of(volume)
            # One whose PersistentVolume has gone keeps its tag.
            if retained.get(name) and not is_tagged:
                self.tag(name, {tag_names.RETAINED: "true"})
            elif retained.get(name) is False and is_tagged:
                self.aws.call(
                    "ec2", "delete_tags", Resources=[name], Tags=[{"Key": tag_names.RETAINED}]
                )

    def _host_info(self, instance: Raw) -> HostInfo:
        tags = tags_of(instance)
        prefixes = inventory.primary_eni(instance).get("Ipv6Prefixes", ()) if self._is_ipv6 else ()
        return HostInfo(
            instance["InstanceId"],
            inventory.address(instance, ipv6=self._is_ipv6),
            instance["Placement"]["AvailabilityZone"],
            control_plane=tag_names.CONTROL_PLANE in tags,
            config_digest=tags.get(tag_names.CONFIG, ""),
            deregistered=tags.get(tag_names.DEREGISTERED) == "true",
            keys_stamp=tags.get(tag_names.KEYS, ""),
            lifecycle=instance.get("InstanceLifecycle") or "on-demand",
            public_address=instance.get("PublicIpAddress", ""),
            identity=instance.get("IamInstanceProfile", {}).get("Arn", "").rpartition("/")[2],
            pod_cidr=next((each["Ipv6Prefix"] for each in prefixes), ""),
        )


def _metadata(path: str) -> str:
    """Ask the metadata service. An instance with only IPv6 has a link-local IPv4 address for it."""
    service = os.environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://169.254.169.254")
    root, lifetime = f"{service.rstrip('/')}/latest", "X-aws-ec2-metadata-token-ttl-seconds"
    token = urllib3.request("PUT", f"{root}/api/token", headers={lifetime: "60"}, timeout=5)
    headers = {"X-aws-ec2-metadata-token": token.data.decode()}
    answer = urllib3.request("GET", f"{root}/{path}", headers=headers, timeout=5)
    if answer.status != 200:
        raise KubewrightError(f"the metadata service answers {answer.status} for {path}")
    return answer.data.decode().strip()
