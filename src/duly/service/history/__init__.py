"""Logs and trends."""
