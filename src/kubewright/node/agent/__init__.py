"""The agent on a host with systemd: it boots the node, joins it and keeps it running.

Whatever depends on the cloud is behind `platform.HostPlatform`.
"""
