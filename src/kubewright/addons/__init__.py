"""The add-ons that need no particular cloud: their charts, versions and values."""
