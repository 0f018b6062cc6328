"""Enforce NetworkPolicies on a node whose pod network is routed, with nftables."""
