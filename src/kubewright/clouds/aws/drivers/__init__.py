"""The drivers that find, read, create, update and delete each kind of AWS resource."""
