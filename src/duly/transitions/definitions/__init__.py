"""Saving and caching definitions."""
