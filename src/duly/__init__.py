"""Duly runs work when it is due and accounts for every occurrence."""
