"""Listing, showing and pausing tasks."""
