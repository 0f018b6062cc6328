"""How the command line shows results, previews, progress and errors."""
