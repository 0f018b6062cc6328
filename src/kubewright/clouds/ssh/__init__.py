"""The ssh cloud: a cluster on Linux hosts that exist already, reached with the system's ssh."""
