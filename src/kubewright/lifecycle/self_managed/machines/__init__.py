"""Compare a cluster's machines and Nodes with the spec, and wait for them to be healthy."""
