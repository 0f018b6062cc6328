"""Render a spec into the files, daemons and certificates of a group's machines."""
