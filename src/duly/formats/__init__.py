"""Reads and writes task files, crontabs and CSV. Nothing here uses the store."""
