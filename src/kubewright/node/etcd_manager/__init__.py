"""The etcd manager: it starts, joins, backs up and restores etcd on a control-plane machine.

Each job is a short process of its own, so that none of it stays in memory.
"""
