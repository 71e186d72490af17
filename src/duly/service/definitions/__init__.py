"""Applying, editing, importing and exporting definitions."""
