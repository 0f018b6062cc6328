# A highly available cluster on five machines. Put in addresses that your `ssh` can log in to.
apiVersion: kubewright/v1
kind: Cluster
metadata:
  name: rack
spec:
  cloudProvider: ssh
  kubernetesVersion: "1.34"
  ssh:
    user: ops
---
apiVersion: kubewright/v1
kind: InstanceGroup
metadata:
  name: control-plane
spec:
  role: ControlPlane
  hosts:
    cp-1: {address: cp-1.example.com}
    cp-2: {address: cp-2.example.com}
    cp-3: {address: cp-3.example.com}
---
apiVersion: kubewright/v1
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  nodeLabels: {tier: web}
  hosts:
    web-1: {address: web-1.example.com}
    web-2:
      address: web-2.example.com
      port: 2222
      user: root
      privateAddress: 10.0.0.12
