"""The `sql` action."""
