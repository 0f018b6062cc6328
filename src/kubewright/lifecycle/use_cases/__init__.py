"""The operations that work on any cluster. Each leaves what differs by cloud to an engine."""
