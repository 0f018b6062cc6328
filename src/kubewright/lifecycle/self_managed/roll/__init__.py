"""The roll, which brings a cluster's machines to the spec. Every step can be run again."""
