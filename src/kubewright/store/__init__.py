"""The state store: each cluster's spec, history, keys and lock, in a directory or a bucket."""
