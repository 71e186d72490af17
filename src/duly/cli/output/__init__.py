"""Printing text, tables and JSON."""
