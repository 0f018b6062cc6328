"""Write starting points for users: a first manifest, or a whole repository."""
