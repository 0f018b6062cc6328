"""The checks that a manifest must pass beyond the types of its fields."""
