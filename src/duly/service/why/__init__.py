"""Working out why a task runs or does not. Nothing here writes."""
