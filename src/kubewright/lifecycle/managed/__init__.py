"""The engine for clusters whose control plane and node pools a cloud runs."""
