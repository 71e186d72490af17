"""The schema, by topic. Importing this package puts every table in `metadata`."""

from duly.store.tables import access, alerts, coordination, definitions, runs, timetables, trends
from duly.store.tables.base import metadata

__all__ = ["access", "alerts", "coordination", "definitions", "metadata", "runs", "timetables", "trends"]
