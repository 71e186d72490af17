"""One attempt from start to end: conditions, steps, items and undoing."""
