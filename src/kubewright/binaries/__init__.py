"""Download the binaries that Kubewright runs but does not ship, into the cache on first use."""
