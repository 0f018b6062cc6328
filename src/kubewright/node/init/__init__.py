"""Run a machine's daemons, under systemd or under the built-in supervisor."""
