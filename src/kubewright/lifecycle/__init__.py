"""Plan, apply, validate and delete clusters. The Python API is a thin layer over this package."""
