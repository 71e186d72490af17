"""Steps, `for_each` items, atomic runs and undo."""
