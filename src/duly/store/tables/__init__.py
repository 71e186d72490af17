"""The schema, by topic. Importing this package puts every table in `metadata`."""

from duly.store.tables import coordination, definitions, runs
from duly.store.tables.base import metadata

__all__ = ["coordination", "definitions", "metadata", "runs"]
