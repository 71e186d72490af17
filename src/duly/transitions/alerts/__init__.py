"""Raising alerts and enforcing expectations."""
