"""Tasks and their policies."""
