"""What both engines do through a cluster's Kubernetes API."""
