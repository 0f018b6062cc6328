"""For each field of a managed cloud, a value that is not its default, or why it needs none."""

KMS = "arn:aws:kms:us-east-1:123456789012:key/1234"
GOOGLE_KEY = "projects/p/locations/europe-west1/keyRings/r/cryptoKeys/k"
AZURE = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/shop/providers"
ROLE = "arn:aws:iam::123456789012:role/existing"
POLICY = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"
STATEMENTS = '[{"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "*"}]'
UUID = "11111111-aaaa-bbbb-cccc-dddddddddddd"
WORKSPACE = f"{AZURE}/Microsoft.OperationalInsights/workspaces/central"
PRIVATE = [
    {"name": name, "zone": f"us-east-1{name[-1]}", "type": kind}
    for name, kind in (("a", "Private"), ("b", "Private"), ("to-a", "Utility"), ("to-b", "Utility"))
]

# A group's fields start with "pool.". A sample is a value, or a pair of that and what it needs.
EVERYWHERE = {
    "cloudName": "other",
    "kubernetesVersion": "1.33",
    "serviceClusterIPRange": "10.3.0.0/20",
    "kubernetesApiAccess": ["192.0.2.0/24"],
    "podCIDR": "10.2.0.0/16",
    "privateEndpoint": True,
    "workloadIdentity": True,
    "cloudLabels": {"team": "web"},
    "networkPolicy": False,
    "controlPlaneLogs": ["audit", "scheduler"],
    "maintenanceWindow.start": "05:00",
    "maintenanceWindow.hours": (12, {"maintenanceWindow.start": "05:00"}),
    "maintenanceWindow.days": (["Sunday"], {"maintenanceWindow": {"start": "05:00", "hours": 12}}),
    "maintenanceWindow.exclusions": (
        [{"start": "2027-12-01", "end": "2027-12-09"}],
        {"maintenanceWindow.start": "05:00"},
    ),
    "rollingUpdate.maxSurge": "3",
    "rollingUpdate.maxUnavailable": "2",
    "pool.cloudName": "first",
    "pool.minSize": 3,
    "pool.maxSize": 6,
    "pool.nodeLabels": {"tier": "web"},
    "pool.taints": ["a=b:NoSchedule"],
    "pool.cloudLabels": {"use": "web"},
    "pool.rootVolumeSize": 77,
    "pool.spot": True,
    "pool.kubelet.maxPods": 32,
    "pool.rollingUpdate.maxSurge": "3",
    "pool.rollingUpdate.maxUnavailable": "2",
}
SAMPLES = {
    "eks": {
        "privateNodes": (True, {"subnets": [*PRIVATE, {"name": "c", "zone": "us-east-1c"}]}),
        "networkCIDR": "10.9.0.0/16",
        "additionalNetworkCIDRs": ["172.21.0.0/16"],
        "DisableSubnetTags": True,
        "subnets": PRIVATE,
        "deletionProtection": True,
        "secretsEncryptionKey": KMS,
        "additionalPolicies": {"node": STATEMENTS},
        "externalPolicies": {"node": [POLICY]},
        "iam.permissionsBoundary": POLICY,
        "iam.serviceAccountExternalPermissions": [
            {"name": "a", "namespace": "b", "aws": {"inlinePolicy": STATEMENTS}}
        ],
        "cloudConfig.awsEBSCSIDriver.enabled": False,
        "cloudConfig.manageStorageClasses": False,
        "clusterAutoscaler.enabled": True,
        "eks.clusterRoleARN": ROLE,
        "eks.nodeRoleARN": ROLE,
        "eks.supportType": "STANDARD",
        "eks.addOns": [{"name": "metrics-server"}],
        "eks.accessEntries": [{"principalARN": ROLE, "kubernetesGroups": ["ops"]}],
        "eks.additionalSecurityGroups": ["sg-0123abcd"],
        "eks.overrides": {"zonalShiftConfig": {"enabled": True}},
        "pool.machineType": "m6g.large",
        "pool.subnets": ["a"],
        "pool.image": "ami-0123456789abcdef0",
        "pool.imageType": "BOTTLEROCKET_x86_64",
        "pool.imageVersion": "1.32.1-20250101",
        "pool.additionalUserData": [{"name": "a.sh", "type": "text/x-shellscript", "content": "é"}],
        "pool.iam.roleARN": ROLE,
        "pool.instanceMetadata.httpTokens": "optional",
        "pool.instanceMetadata.httpPutResponseHopLimit": 2,
        "pool.rootVolumeType": "gp2",
        "pool.rootVolumeIops": 4000,
        "pool.rootVolumeThroughput": 250,
        "pool.rootVolumeEncryption": False,
        "pool.rootVolumeEncryptionKey": KMS,
        "pool.mixedInstancesPolicy.instances": ["t3.medium", "m5.large"],
        "pool.mixedInstancesPolicy.onDemandAboveBase": 0,
        "pool.overrides": {"launchTemplateData": {"Monitoring": {"Enabled": True}}},
    },
    "gke": {
        "privateNodes": (True, {"gke.network": "own"}),
        "networkCIDR": "10.9.0.0/16",
        "secretsEncryptionKey": GOOGLE_KEY,
        "iam.allowContainerRegistry": True,
        "gke.network": "own",
        "gke.subnetwork": ("nodes", {"gke.network": "own"}),
        "gke.releaseChannel": "STABLE",
        "gke.overrides": {"verticalPodAutoscaling": {"enabled": True}},
        "pool.machineType": "n2-highmem-4",
        "pool.zones": ["europe-west1-b"],
        "pool.imageType": "UBUNTU_CONTAINERD",
        "pool.rootVolumeType": "pd-ssd",
        "pool.rootVolumeEncryptionKey": GOOGLE_KEY,
        "pool.iam.serviceAccount": "nodes@example-project.iam.gserviceaccount.com",
        "pool.iam.oauthScopes": ["https://www.googleapis.com/auth/cloud-platform"],
        "pool.gpu.type": "nvidia-l4",
        "pool.gpu.count": (2, {"pool.gpu.type": "nvidia-l4"}),
        "pool.localSSDs": 1,
        "pool.overrides": {"config": {"tags": ["web"]}},
    },
    "aks": {
        "privateNodes": False,
        "rollingUpdate.maxUnavailable": ("2", {"main.rollingUpdate.maxUnavailable": "0"}),
        "secretsEncryptionKey": (
            "https://shop.vault.azure.net/keys/etcd/0123456789abcdef0123456789abcdef",
            {
                "aks.overrides.identity": {
                    "type": "UserAssigned",
                    "userAssignedIdentities": {
                        f"{AZURE}/Microsoft.ManagedIdentity/userAssignedIdentities/shop": {}
                    },
                }
            },
        ),
        "aks.subnetID": f"{AZURE}/Microsoft.Network/virtualNetworks/own/subnets/nodes",
        "aks.upgradeChannel": "stable",
        "aks.tier": "Premium",
        "aks.outboundType": "managedNATGateway",
        "aks.logWorkspaceID": (WORKSPACE, {"controlPlaneLogs": ["audit"]}),
        "aks.overrides": {"properties": {"workloadAutoScalerProfile": {"keda": {"enabled": True}}}},
        "pool.machineType": "Standard_E4s_v5",
        "pool.zones": ["1"],
        "pool.imageType": "AzureLinux",
        "pool.rootVolumeType": "Ephemeral",
        "pool.overrides": {"enableFIPS": True},
    },
    "ovh": {
        "ovh.plan": "standard",
        "ovh.updatePolicy": "NEVER_UPDATE",
        "ovh.kubeProxyMode": "ipvs",
        "ovh.admissionPlugins.enabled": ["NodeRestriction"],
        "ovh.admissionPlugins.disabled": ["AlwaysPullImages"],
        "ovh.privateNetworkID": UUID,
        "ovh.nodesSubnetID": (UUID, {"ovh.privateNetworkID": UUID}),
        "ovh.loadBalancersSubnetID": (UUID, {"ovh.privateNetworkID": UUID}),
        "ovh.routing.asDefault": (True, {"ovh.privateNetworkID": UUID}),
        "ovh.routing.gateway": ("10.0.0.1", {"ovh.privateNetworkID": UUID}),
        **{
            f"ovh.oidc.{key}": (value, {"ovh.oidc": {"issuerURL": "https://a", "clientID": "a"}})
            for key, value in {"issuerURL": "https://b", "clientID": "b"}.items()
            | {(a + b, "b") for a in ("username", "groups") for b in ("Claim", "Prefix")}
        },
        "ovh.logStreamID": UUID,
        "ovh.overrides": {"customization": {"cilium": {"hubble": {"enabled": True}}}},
        "pool.machineType": "b3-8",
        "pool.zones": ["eu-west-par-a"],
        "pool.antiAffinity": True,
        "pool.monthlyBilled": True,
        "pool.overrides": {"attachFloatingIps": {"enabled": True}},
    },
}
NO_SAMPLE = {
    "cloudProvider|project|region|aks.(subscriptionID|resourceGroup)": "it says where requests go",
    "networkID|pool.additionalSecurityGroups": "it needs a VPC that exists, and has its own test",
    "pool.role": "Node is the only one",
    "authorization.rbac": "RBAC is always on",
    "keyring.*": "it concerns the state store, and not the cloud",
    "services": "they go to the cluster's API, and not to the cloud",
    "clusterAutoscaler.(?!enabled).*": "it is a flag of a Deployment, which goes to the API",
    "deletionProtection": "only EKS has it in its API, and elsewhere the store enforces it",
}
NOT_IMPORTED = {
    "kubernetesVersion|pool.imageVersion": "an imported cluster is left to move on",
    "cloudName|pool.cloudName": "the name in the cloud becomes the document's",
    "rollingUpdate.*": "it is read back as each group's",
    "pool.mixedInstancesPolicy.onDemandAboveBase": "it is read back as spot",
    "pool.gpu.*": "it is read back in overrides, with the GPUs' other settings",
    "pool.subnets|subnets": "subnets are read back by their ids",
    "networkCIDR|additionalNetworkCIDRs|DisableSubnetTags": "a network is imported as existing",
    "additionalPolicies|externalPolicies|iam.*|clusterAutoscaler.enabled": "so are roles",
    "cloudConfig.manageStorageClasses": "it is read back in the add-on's configuration",
    "eks privateNodes": "it is read back as the subnets' types",
}
