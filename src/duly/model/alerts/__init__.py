"""Expectations, channels and notification settings."""
