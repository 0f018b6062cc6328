"""The EC2 platform of the node agent. It can import only what the agent's bundle holds."""
