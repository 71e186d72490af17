"""What a task can do, and the processes that do it. No store."""
