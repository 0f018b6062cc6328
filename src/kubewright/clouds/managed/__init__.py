"""What all managed clouds have in common: node pools, versions and waiting for operations."""
