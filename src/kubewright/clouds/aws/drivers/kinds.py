"""The drivers of a cluster on EC2."""

from __future__ import annotations

from kubewright.clouds.aws.drivers import (
    balancers,
    dns,
    firewall,
    iam,
    leftovers,
    machines,
    network,
    storage,
    termination_queue,
    warm_pools,
)
from kubewright.clouds.aws.drivers.base import AwsDeletingDriver, AwsDriver

DESIRED: tuple[type[AwsDriver], ...] = (
    *(network.Vpc, network.VpcCidr, network.Subnet, network.InternetGateway, network.ElasticIp),
    *(network.NatGateway, network.RouteTable, network.Route, network.RouteTableAssociation),
    network.EgressOnlyGateway,
    *(firewall.SecurityGroup, firewall.SecurityGroupRule),
    *(iam.OidcProvider, iam.Role, iam.RolePolicy, iam.PolicyAttachment, iam.InstanceProfile),
    *(balancers.LoadBalancer, balancers.TargetGroup, balancers.Listener),
    *(dns.DnsOwner, dns.DnsRecord, dns.ZoneAssociation, storage.Volume, storage.File),
    *(machines.KeyPair, machines.LaunchTemplate, machines.AutoscalingGroup),
    *(
        termination_queue.Queue,
        termination_queue.EventRule,
        termination_queue.EventTarget,
        machines.LifecycleHook,
    ),
    *(warm_pools.WarmPoolHook, warm_pools.WarmPool),
)
LEFTOVERS: tuple[type[AwsDeletingDriver], ...] = (
    *(leftovers.Instance, leftovers.ServiceBalancer, leftovers.ClassicServiceBalancer),
    *(leftovers.ServiceTargetGroup, leftovers.ServiceSecurityGroup, leftovers.PodInterface),
    *(leftovers.KarpenterTemplate, leftovers.PersistentVolume),
)
