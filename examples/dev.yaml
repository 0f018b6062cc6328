# A single node, which runs ordinary pods and has this directory at /src.
apiVersion: kubewright/v1
kind: Cluster
metadata:
  name: dev
spec:
  cloudProvider: local
  local:
    mounts:
      - hostPath: .
        nodePath: /src
        readOnly: true
---
apiVersion: kubewright/v1
kind: InstanceGroup
metadata:
  name: control-plane
spec:
  role: ControlPlane
