"""The settings that one managed cloud has, and the others lack."""
