"""The Terraform and OpenTofu provider, which translates their calls into the Python API's."""
