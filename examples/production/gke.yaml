# A network of its own with private nodes and Cloud NAT, and a service account for the nodes.
apiVersion: kubewright/v1
kind: Cluster
metadata:
  name: shop
spec:
  cloudProvider: gke
  project: example-project
  region: europe-west1
  kubernetesVersion: "1.32"
  kubernetesApiAccess: [192.0.2.0/24]
  deletionProtection: true
  networkCIDR: 10.10.0.0/20
  workloadIdentity: true
  controlPlaneLogs: [api, audit]
  secretsEncryptionKey: projects/example-project/locations/europe-west1/keyRings/shop/cryptoKeys/etcd
  maintenanceWindow:
    days: [Saturday, Sunday]
    start: "02:00"
    hours: 8
    exclusions:
      - {start: 2027-11-20, end: 2027-12-05}
  iam: {allowContainerRegistry: true}
  gke:
    releaseChannel: REGULAR
    overrides:
      costManagementConfig: {enabled: true}
---
apiVersion: kubewright/v1
kind: InstanceGroup
metadata:
  name: pool
spec:
  role: Node
  machineType: e2-standard-2
  minSize: 3
  maxSize: 9
  rootVolumeSize: 80
  rootVolumeType: pd-ssd
  kubelet: {maxPods: 64}
  rollingUpdate: {maxSurge: 2}
  overrides:
    config:
      tags: [shop]
      shieldedInstanceConfig: {enableSecureBoot: true, enableIntegrityMonitoring: true}
