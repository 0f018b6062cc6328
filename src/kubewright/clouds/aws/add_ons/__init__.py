"""The add-ons that need AWS: their charts, their values and their IAM permissions."""
