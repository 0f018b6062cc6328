# What all environments share. `kubewright render -f cluster.yaml --env ops` shows the result.
apiVersion: kubewright/v1
kind: Cluster
metadata:
  name: "%%name"
spec:
%%cluster
  services:
    hello:
      kustomize: services/hello
%%groups
---
# Production.
apiVersion: kubewright/v1
kind: Environment
metadata:
  name: apps
spec:
  cluster:
    deletionProtection: true
---
# Where a change is proved before it reaches apps.
apiVersion: kubewright/v1
kind: Environment
metadata:
  name: ops
spec:
  inherits: apps
  cluster:
    deletionProtection: null
  instanceGroups:
    nodes: {minSize: 1, maxSize: 1}
---
# The same services on your own machine.
apiVersion: kubewright/v1
kind: Environment
metadata:
  name: loc
spec:
  inherits: ops
%%{local}  cluster:
    cloudProvider: local
    services:
      hello:
        images:
          # Local nodes have this image already, so it works with no network.
          - {name: busybox, newName: localhost/kubewright/busybox, newTag: "1"}
