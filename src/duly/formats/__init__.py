"""The files that Duly reads and writes: task files, crontabs and CSV. No store."""
