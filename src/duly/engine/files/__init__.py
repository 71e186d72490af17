"""The `file` trigger on a worker: watching folders, and checking a file as its run starts."""
