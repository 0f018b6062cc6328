# What all environments share. `kubewright render -f cluster.yaml --env staging` shows the result.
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
apiVersion: kubewright/v1
kind: Environment
metadata:
  name: production
spec:
  cluster:
    deletionProtection: true
---
# Where a change is proved before it reaches production.
apiVersion: kubewright/v1
kind: Environment
metadata:
  name: staging
spec:
  inherits: production
  cluster:
    deletionProtection: null
  instanceGroups:
%%staging
---
# The same services on your own machine.
apiVersion: kubewright/v1
kind: Environment
metadata:
  name: local
spec:
  inherits: staging
%%{local}  cluster:
    cloudProvider: local
    services:
      hello:
        images:
          # Local nodes have this image already, so it works with no network.
          - {name: busybox, newName: localhost/kubewright/busybox, newTag: "1"}
