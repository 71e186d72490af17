"""Runs, from the queue to their results."""
