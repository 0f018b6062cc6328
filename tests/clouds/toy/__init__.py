"""A toy cloud, written by following docs/adding-a-cloud.md. Its machines are only files."""
