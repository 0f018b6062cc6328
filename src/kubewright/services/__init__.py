"""Plan, apply and prune the entries of `spec.services`: manifests, kustomizations and charts."""
