"""Retention and trend rules."""
