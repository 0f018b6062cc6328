"""Turn the spec into AWS resources, whose attributes have the names of AWS' API."""
