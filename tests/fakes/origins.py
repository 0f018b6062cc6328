"""Clusters as Kubestack's modules and OVHcloud's provider create them, and Terraform's state.

Each function builds one in a fake, and returns the resources that `terraform show -json` lists.
"""

from google.cloud import container_v1

from tests.fakes import aks as aks_fake
from tests.fakes import gke as gke_fake
from tests.fakes import ovh as ovh_fake


def labels(name, workspace, prefix="kubestack.com/"):
    return {f"{prefix}cluster_name": name, f"{prefix}cluster_workspace": workspace}


def resource(address, **values):
    *module, kind, name = address.split(".")
    found = {"address": address, "mode": "managed", "type": kind, "name": name, "values": values}
    return ".".join(module), found


def state(resources):
    modules = {}
    for module, each in resources:
        modules.setdefault(module, []).append(each)
    children = [{"address": name, "resources": listed} for name, listed in modules.items() if name]
    root = {"resources": modules.get("", []), "child_modules": children}
    return {"format_version": "1.0", "values": {"root_module": root}}


def eks(fake, workspace):
    name = f"kbst-{workspace}-us-east-1"
    (vpc, subnets), own = fake.make_network(), labels(name, workspace)
    made = fake.moto.client("ec2").create_security_group(GroupName=name, Description="-", VpcId=vpc)
    logs = ["api", "audit", "authenticator", "controllerManager", "scheduler"]
    fake.create_cluster(
        {
            "name": name,
            "roleArn": fake.make_role(f"{name}-master"),
            "resourcesVpcConfig": {"subnetIds": subnets, "securityGroupIds": [made["GroupId"]]},
            "logging": {"clusterLogging": [{"types": logs, "enabled": True}]},
        }
    )
    fake.finish()
    issuer = fake.cluster["identity"]["oidc"]["issuer"]
    fake.moto.client("iam").create_open_id_connect_provider(Url=issuer, ClientIDList=["sts"])
    usual = {
        "nodeRole": fake.make_role(f"{name}-node"),
        "subnets": subnets,
        "amiType": "AL2023_x86_64_STANDARD",
        "scalingConfig": {
            "minSize": 2,
            "maxSize": 4 if workspace == "ops" else 9,
            "desiredSize": 2,
        },
        "labels": own,
        "tags": own | {f"kubernetes.io/cluster/{name}": "shared"},
    }
    fake.create_nodegroup(
        usual
        | {"nodegroupName": "default", "instanceTypes": ["t3.medium", "m5.large"], "diskSize": 20}
    )
    template = fake.make_template(
        f"{name}-gpu",
        BlockDeviceMappings=[{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 60}}],
        MetadataOptions={
            "HttpEndpoint": "enabled",
            "HttpTokens": "required",
            "HttpPutResponseHopLimit": 2,
            "InstanceMetadataTags": "enabled",
        },
    )
    gpu = {
        "nodegroupName": "GPU_pool",
        "instanceTypes": ["g4dn.xlarge"],
        "launchTemplate": template,
    }
    gpu |= {"amiType": "AL2023_x86_64_NVIDIA", "taints": [{"key": "gpu", "effect": "NO_SCHEDULE"}]}
    fake.create_nodegroup(usual | gpu)
    return [
        resource("module.eks.aws_eks_cluster.current", name=name, arn=fake.cluster["arn"]),
        resource("module.eks.aws_vpc.current", tags=own),
        resource("module.eks.module.node_pool.aws_eks_node_group.nodes", cluster_name=name),
        resource("module.gpu.aws_eks_node_group.nodes", cluster_name=name, labels=own),
        resource("module.gpu.aws_launch_template.current[0]"),
    ]


def gke(fake, workspace):
    name, project = f"kbst-{workspace}-us1", gke_fake.PROJECT
    scopes = "devstorage.read_only logging.write monitoring servicecontrol cloud-platform"
    config = {
        "service_account": f"{name}@{project}.iam.gserviceaccount.com",
        "oauth_scopes": [f"https://www.googleapis.com/auth/{s}" for s in sorted(scopes.split())],
        "machine_type": "e2-standard-2",
        "disk_type": "pd-standard",
        "image_type": "COS_containerd",
        "labels": labels(name, workspace),
        "tags": [name, workspace, "gcp"],
        "workload_metadata_config": {"mode": "GKE_METADATA"},
    }
    scaling = {"enabled": True, "min_node_count": 1, "max_node_count": 3}
    pool = {"name": "default", "initial_node_count": 1, "config": config}
    pool |= {"autoscaling": scaling | {"location_policy": "BALANCED"}}
    pool |= {"management": {"auto_repair": True, "auto_upgrade": True}}
    gpus = {"accelerators": [{"accelerator_type": "nvidia-l4", "accelerator_count": 1}]}
    gpus |= {"preemptible": True, "ephemeral_storage_local_ssd_config": {"local_ssd_count": 1}}
    cluster = container_v1.Cluster(
        name=name,
        network=name,
        release_channel={"channel": "STABLE"},
        workload_identity_config={"workload_pool": f"{project}.svc.id.goog"},
        addons_config={"http_load_balancing": {"disabled": True}, "network_policy_config": {}},
        network_policy={"enabled": True},
        maintenance_policy={"window": {"daily_maintenance_window": {"start_time": "03:00"}}},
        monitoring_config={"component_config": {"enable_components": ["SYSTEM_COMPONENTS"]}},
        private_cluster_config={
            "enable_private_nodes": True,
            "master_ipv4_cidr_block": "172.16.0.32/28",
        },
        ip_allocation_policy={"use_ip_aliases": True},
        node_pools=[pool, pool | {"name": "gpu", "config": config | gpus}],
    )
    fake._create(cluster, gke_fake.REGION)
    place = {"project": project, "location": gke_fake.REGION}
    nodes = {"cluster": name, "node_config": [{"labels": config["labels"]}], **place}
    return [
        resource("module.gke.google_container_cluster.current", name=name, **place),
        resource("module.gke.google_compute_router_nat.nat[0]"),
        resource("module.gke.module.node_pool.google_container_node_pool.current", **nodes),
    ]


def aks(fake, workspace):
    name = f"kbst-{workspace}-westeurope"
    group = f"/subscriptions/{aks_fake.SUBSCRIPTION}/resourceGroups/shop"
    logs = f"{group}/providers/Microsoft.OperationalInsights/workspaces/{name}"
    pool = {"vmSize": fake.machine_types[0], "availabilityZones": ["1", "2", "3"], "count": 1}
    pool |= {"enableAutoScaling": True, "minCount": 1, "maxCount": 3, "osDiskSizeGB": 30}
    pool |= {"type": "VirtualMachineScaleSets", "osType": "Linux", "osDiskType": "Managed"}
    pool |= {"maxPods": 110, "upgradeSettings": {"maxSurge": "10%", "drainTimeoutInMinutes": 20}}
    own = {
        "dnsPrefix": "api",
        "enableRBAC": True,
        "agentPoolProfiles": [pool | {"name": "default", "mode": "System"}],
        "networkProfile": {"networkPlugin": "kubenet", "networkPolicy": "calico"},
        "addonProfiles": {
            "omsagent": {"enabled": True, "config": {"logAnalyticsWorkspaceResourceID": logs}},
            "azurepolicy": {"enabled": False},
        },
    }
    tags = labels(name, workspace, "kubestack.com-")
    body = {"location": "westeurope", "identity": {"type": "SystemAssigned"}, "tags": tags}
    fake._create(name, body | {"properties": own})
    fake.finish()
    spot = {"scaleSetPriority": "Spot", "scaleSetEvictionPolicy": "Deallocate", "spotMaxPrice": 0.5}
    fake.add_pool("spot", **pool | spot | {"upgradeSettings": {}})
    known = fake.cluster["id"]
    values = {"name": name, "id": known, "resource_group_name": "shop", "tags": tags}
    return [
        resource("module.aks.azurerm_kubernetes_cluster.current", **values),
        resource("module.aks.azurerm_log_analytics_workspace.current[0]"),
        resource(
            "module.spot.azurerm_kubernetes_cluster_node_pool.current", kubernetes_cluster_id=known
        ),
    ]


def ovh(fake, workspace):
    """It names no version, and its one pool has three nodes on different hosts."""
    name, network = f"Management {workspace}", "11111111-aaaa-bbbb-cccc-dddddddddddd"
    known = fake._create({"name": name, "region": "GRA7", "privateNetworkId": network})["id"]
    fake.finish()
    sizes = dict.fromkeys(("desiredNodes", "minNodes", "maxNodes"), 3)
    fake._create_pool({"name": "pool001", "flavorName": "b2-7", "antiAffinity": True} | sizes)
    values = {"id": known, "name": name, "region": "GRA7", "service_name": ovh_fake.PROJECT}
    return [
        resource("ovh_cloud_project_kube.mykube", kubeconfig="key-marker", **values),
        resource('ovh_cloud_project_kube_nodepool.pool["a"]', kube_id=known),
        resource("ovh_cloud_project_network_private.net"),
    ]
