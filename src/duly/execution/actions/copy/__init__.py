"""The `copy` action."""
