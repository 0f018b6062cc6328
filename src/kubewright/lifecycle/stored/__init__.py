"""Convert between a manifest and what the state store holds for its cluster."""
