"""The `command` action."""
