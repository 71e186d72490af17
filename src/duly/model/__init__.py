"""Definitions, states, and the policies as pure functions."""
