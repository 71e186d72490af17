"""Logs, trends and retention."""
