"""The operator's side of a host with systemd: its configuration, and the agent's bundle."""
