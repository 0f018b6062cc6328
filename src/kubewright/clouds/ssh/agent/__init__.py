"""The ssh cloud's platform of the node agent. It can import only what the agent's bundle holds."""
