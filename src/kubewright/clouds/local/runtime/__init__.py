"""The processes that run inside a cluster's namespaces.

They stay resident or start often, so they import little beyond the standard library.
"""
