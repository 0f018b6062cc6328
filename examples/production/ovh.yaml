# The Standard plan, a private network, the audit log in a stream, and logins through OIDC.
apiVersion: kubewright/v1
kind: Cluster
metadata:
  name: shop
spec:
  cloudProvider: ovh
  project: 0123456789abcdef0123456789abcdef
  region: GRA7
  kubernetesVersion: "1.32"
  kubernetesApiAccess: [192.0.2.0/24]
  deletionProtection: true
  ovh:
    plan: standard
    updatePolicy: MINIMAL_DOWNTIME
    privateNetworkID: 11111111-aaaa-bbbb-cccc-dddddddddddd
    nodesSubnetID: 22222222-aaaa-bbbb-cccc-dddddddddddd
    logStreamID: 33333333-aaaa-bbbb-cccc-dddddddddddd
    oidc: {issuerURL: "https://id.example.com", clientID: shop}
    overrides:
      customization:
        cilium:
          hubble: {enabled: true}
      openIdConnect:
        requiredClaim: [team=shop]
---
apiVersion: kubewright/v1
kind: InstanceGroup
metadata:
  name: pool
spec:
  role: Node
  machineType: b2-7
  minSize: 3
  maxSize: 9
  overrides:
    autoscaling: {scaleDownUnneededTimeSeconds: 900}
