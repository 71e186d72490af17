"""The schema and its record types, by topic. A command declares only the tables that it imports."""

import sqlalchemy as sa


def whole_schema() -> sa.MetaData:
    """Return the metadata with every table in it."""
    from duly.store.tables import alerts, auth, base, coordination, definitions, runs, timetables, trends, triggers  # noqa: F401

    return base.metadata
