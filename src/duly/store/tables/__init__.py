"""The schema and its record types, by topic. Importing this package puts every table in `metadata`."""

from duly.store.tables import alerts, auth, coordination, definitions, runs, timetables, trends
from duly.store.tables.base import metadata

__all__ = ["alerts", "auth", "coordination", "definitions", "metadata", "runs", "timetables", "trends"]
