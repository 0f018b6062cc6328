"""The aws cloud: self-managed clusters on EC2, laid out as kOps lays them out."""
