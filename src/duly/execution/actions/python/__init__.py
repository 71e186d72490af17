"""The `python` action."""
