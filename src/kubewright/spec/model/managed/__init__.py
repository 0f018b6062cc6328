"""The settings that only managed clouds have."""
