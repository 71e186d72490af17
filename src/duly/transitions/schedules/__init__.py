"""Turning due times and events into runs."""
