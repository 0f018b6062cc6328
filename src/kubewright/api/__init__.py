"""The public Python API. The command line and the provider change clusters through it."""
