"""Writing to the store within an application's own transaction."""
