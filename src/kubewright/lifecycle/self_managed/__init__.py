"""The engine for clusters whose control plane, etcd and machines Kubewright runs."""
