"""Turn what was written for kOps, a manifest or a template, into a manifest that is accepted."""
