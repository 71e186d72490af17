"""Describes the types of PostgreSQL."""

import re
from dataclasses import replace
from typing import Any

from duly.execution.actions.copy.values.types import ValueType

_KNOWN = {
    "boolean": ValueType("boolean"),
    "smallint": ValueType("integer", bits=16),
    "integer": ValueType("integer", bits=32),
    "bigint": ValueType("integer"),
    "real": ValueType("float", bits=32),
    "double precision": ValueType("float"),
    "numeric": ValueType("decimal"),
    "text": ValueType("text"),
    "character varying": ValueType("text"),
    "character": ValueType("text", padded=True),
    "name": ValueType("text", max_bytes=63),
    '"char"': ValueType("text", max_bytes=1),
    "bytea": ValueType("binary"),
    "date": ValueType("date"),
    "time without time zone": ValueType("time"),
    "time with time zone": ValueType("time", zoned=True),
    "timestamp without time zone": ValueType("timestamp"),
    "timestamp with time zone": ValueType("timestamptz"),
    "interval": ValueType("interval"),
    "json": ValueType("json"),
    "jsonb": ValueType("json"),
    "uuid": ValueType("uuid"),
}
_NAMES = """
    SELECT format_type(type, NULL), format_type(type, modifier),
        type >= 16384 AND EXISTS (
            SELECT FROM pg_type t JOIN pg_type e ON e.oid IN (t.oid, t.typelem)
            WHERE t.oid = type AND e.typtype IN ('c', 'd', 'r', 'm')
        )
    FROM unnest(%s::oid[], %s::int[]) WITH ORDINALITY AS given(type, modifier, place) ORDER BY place
"""


def describe(connection: Any, query: str) -> list[tuple[str, ValueType]]:
    """Return the name and type of each column of a query. A domain counts as the type beneath it."""
    cursor = connection.execute(query)
    places = range(len(cursor.description))
    types = connection.execute(_NAMES, [[*map(cursor.pgresult.ftype, places)], [*map(cursor.pgresult.fmod, places)]])
    return [(column.name, parse(*found)) for column, found in zip(cursor.description, types, strict=True)]


def parse(plain: str, name: str, opaque: bool) -> ValueType:
    """Describe a type by its name without limits, and with them."""
    if plain.endswith("[]") and plain[:-2] in _KNOWN:
        return ValueType("array", "postgresql", name, element=parse(plain[:-2], name[:-2], False))
    found = replace(_KNOWN.get(plain, ValueType("other")), system="postgresql", name=name, opaque=opaque)
    limits = [int(each) for each in re.findall(r"(?<=[(,])-?\d+", name)]
    if not limits or found.kind in ("other", "interval"):
        return found
    if found.kind == "decimal":
        return replace(found, precision=limits[0], scale=limits[1])
    return replace(found, length=limits[0]) if found.kind == "text" else replace(found, scale=limits[0])
