"""Tasks, revisions and shared definitions."""
