"""The sections that only a cluster on AWS has."""
