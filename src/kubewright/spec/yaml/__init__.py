"""Read and write YAML, with line numbers and within size limits."""
