"""The models of a manifest's documents, from which the schemas and the reference are generated."""
