"""The `files` action."""
