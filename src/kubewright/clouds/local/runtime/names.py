"""The supervisor's files in the cluster's directory."""

SOCKET = "control.sock"
LOCK = "supervisor.lock"
LOG = "supervisor.log"
CGROUP = "cgroup"
SHARED = "cloud"
"""A directory that control-plane machines see too."""
