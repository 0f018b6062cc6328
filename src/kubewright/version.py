"""The version of Kubewright."""

__version__ = "0.1.0"
