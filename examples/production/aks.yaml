# Cilium, a NAT gateway, logs in a Log Analytics workspace, and upgrades only on Sundays.
apiVersion: kubewright/v1
kind: Cluster
metadata:
  name: shop
spec:
  cloudProvider: aks
  region: westeurope
  kubernetesVersion: "1.32"
  kubernetesApiAccess: [192.0.2.0/24]
  deletionProtection: true
  privateNodes: true
  workloadIdentity: true
  controlPlaneLogs: [api, audit]
  maintenanceWindow:
    days: [Sunday]
    start: "02:00"
    hours: 6
    exclusions:
      - {start: 2027-11-20, end: 2027-12-05}
  aks:
    subscriptionID: 00000000-0000-0000-0000-000000000000
    resourceGroup: shop
    tier: Standard
    upgradeChannel: patch
    outboundType: managedNATGateway
    overrides:
      properties:
        workloadAutoScalerProfile:
          keda: {enabled: true}
---
apiVersion: kubewright/v1
kind: InstanceGroup
metadata:
  name: pool
spec:
  role: Node
  machineType: Standard_D2s_v5
  minSize: 3
  maxSize: 9
  zones: ["1", "2", "3"]
  imageType: AzureLinux
  kubelet: {maxPods: 64}
  rollingUpdate: {maxSurge: 33%}
  overrides:
    upgradeSettings: {drainTimeoutInMinutes: 45}
