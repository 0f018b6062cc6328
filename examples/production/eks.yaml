# Private nodes, audit logs, NetworkPolicy, encrypted disks, the autoscaler, and a role for a pod.
apiVersion: kubewright/v1
kind: Cluster
metadata:
  name: shop
spec:
  cloudProvider: eks
  kubernetesVersion: "1.32"
  kubernetesApiAccess: [192.0.2.0/24]
  deletionProtection: true
  privateNodes: true
  secretsEncryptionKey: arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab
  subnets:
    - {name: a, zone: us-east-1a, type: Private}
    - {name: b, zone: us-east-1b, type: Private}
    - {name: utility-a, zone: us-east-1a, type: Utility}
    - {name: utility-b, zone: us-east-1b, type: Utility}
  clusterAutoscaler: {enabled: true, expander: least-waste}
  externalPolicies:
    node: [arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore]
  iam:
    serviceAccountExternalPermissions:
      - name: reports
        namespace: shop
        aws:
          policyARNs: [arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess]
  eks:
    addOns:
      - {name: coredns, configuration: '{"replicaCount": 3}'}
    overrides:
      zonalShiftConfig: {enabled: true}
---
apiVersion: kubewright/v1
kind: InstanceGroup
metadata:
  name: pool
spec:
  role: Node
  machineType: t3.medium
  minSize: 2
  maxSize: 6
  rootVolumeSize: 80
  kubelet: {maxPods: 17}
  rollingUpdate: {maxUnavailable: 25%}
  cloudLabels: {team: shop}
  overrides:
    nodeRepairConfig: {enabled: true}
    launchTemplateData:
      Monitoring: {Enabled: true}
