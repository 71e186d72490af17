"""A table `(id, v)` in each database and file format, written and read by its own driver or parser alone."""

import csv
import json
import math
import re
import sqlite3
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import ClassVar
from uuid import UUID

import psycopg
import pyarrow as pa
from pyarrow import parquet


class Json(str):
    """The text of a JSON value."""


def spelled(value):
    """A value as programs write it in text."""
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, timedelta):
        return str(Decimal(value // timedelta(microseconds=1)).scaleb(-6))
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def is_finite(value):
    return not isinstance(value, float | Decimal) or Decimal(value).is_finite()


class Table:
    """`types` gives for each kind of value its widest type, and then narrower ones."""

    marks = "%s, %s"

    def __init__(self, url, connection):
        self.url, self.connection = url, connection

    def source(self):
        return {"from": self.url, "source": "given"}

    def target(self):
        return {"to": self.url, "target": "taken"}

    def run(self, sql, *values):
        cursor = self.connection.cursor()
        cursor.execute(sql, *values)
        return cursor

    def drop(self, name):
        self.run(f"drop table if exists {name}")

    def write(self, name, type_, rows):
        self.drop(name)
        self.run(f"create table {name} (id integer, v {type_})")
        for number, value in rows:
            self.run(f"insert into {name} values ({self.marks})", (number, self.adapted(value)))

    def read(self, name):
        return dict(self.run(f"select id, v from {name}").fetchall())


class PostgresTable(Table):
    types: ClassVar = {
        "boolean": ["boolean", "smallint"],
        "integer": ["bigint", "smallint", "numeric(9,0)", "float8", "real"],
        "decimal": ["numeric", "numeric(10,2)", "integer", "float8"],
        "float": ["float8", "real", "numeric(10,2)", "bigint"],
        "text": ["text", "varchar(5)", "name"],
        "binary": ["bytea"],
        "date": ["date"],
        "time": ["time", "time(0)"],
        "timestamp": ["timestamp", "timestamp(3)", "date"],
        "timestamptz": ["timestamptz", "timestamptz(0)", "timestamp"],
        "interval": ["interval", "interval(0)", "interval hour"],
        "json": ["json", "jsonb", "varchar(12)"],
        "uuid": ["uuid", "varchar(36)"],
    }

    def __init__(self, url):
        super().__init__(url, psycopg.connect(url, autocommit=True, options="-c TimeZone=UTC"))
        psycopg.types.json.set_json_loads(lambda data: bytes(data).decode(), self.connection)

    def holds(self, value):
        return not (isinstance(value, str) and "\0" in value)

    def adapted(self, value):
        return str(value) if isinstance(value, Json) else value


class MariaTable(Table):
    types: ClassVar = {
        "boolean": ["boolean", "bit(1)"],
        "integer": ["bigint", "tinyint", "int unsigned", "decimal(9,0)", "float"],
        "decimal": ["decimal(65,30)", "decimal(10,2)", "int", "double"],
        "float": ["double", "float", "decimal(10,2)", "double(10,2)"],
        "text": ["longtext", "varchar(5)", "char(8)", "tinytext", "text character set latin1", "enum('plain', 'A')"],
        "binary": ["longblob", "varbinary(4)", "binary(2)"],
        "date": ["date", "timestamp null"],
        "time": ["time(6)", "time"],
        "timestamp": ["datetime(6)", "datetime", "date", "timestamp(6) null"],
        "timestamptz": ["timestamp(6) null", "timestamp null", "datetime(2)"],
        "interval": ["time(6)"],
        "json": ["json", "varchar(12)"],
        "uuid": ["uuid", "char(36)"],
    }

    def holds(self, value):
        if isinstance(value, Decimal):
            return value.is_finite() and value.adjusted() < 35 and value.as_tuple().exponent >= -30
        if isinstance(value, datetime) and value.tzinfo:
            return 1970 < value.year < 2038
        if isinstance(value, UUID):
            return value.version == 4
        return abs(value) < timedelta(hours=838) if isinstance(value, timedelta) else is_finite(value)

    def adapted(self, value):
        if isinstance(value, datetime) and value.tzinfo:
            return value.astimezone(UTC)
        if isinstance(value, timedelta):  # the driver misspells a negative one with a fraction
            seconds, rest = divmod(abs(value), timedelta(seconds=1))
            sign = "-" * (value < timedelta())
            return f"{sign}{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}.{rest.microseconds:06}"
        return str(value) if isinstance(value, Json | UUID) else value

    def read(self, name):
        type_ = self.run(f"show columns from {name} like 'v'").fetchone()[1]
        return dict(self.run(f"select id, v + 0 from {name}")) if type_ == "bit(1)" else super().read(name)


class SqliteTable(Table):
    marks = "?, ?"
    types: ClassVar = {
        "boolean": ["boolean", "integer"],
        "integer": ["integer", "real"],
        "decimal": ["numeric", "integer", "real"],
        "float": ["double", "integer", "numeric"],
        "text": ["text", "string", ""],
        "binary": ["blob"],
        "date": ["date"],
        "time": ["time"],
        "timestamp": ["datetime"],
        "timestamptz": ["datetime"],
        "interval": ["text"],
        "json": ["text", "json"],
        "uuid": ["uuid"],
    }

    def __init__(self, path):
        super().__init__(f"sqlite:///{path}", sqlite3.connect(path, isolation_level=None))
        self.run("pragma synchronous = off")

    def holds(self, value):
        if isinstance(value, Decimal):
            return value.is_finite() and Decimal(repr(float(value))) == value and abs(value) < 2**53
        return not (isinstance(value, float) and math.isnan(value))

    def adapted(self, value):
        if isinstance(value, Decimal):
            return float(value)
        return value if value is None or isinstance(value, int | float | bytes) else spelled(value)


class File:
    types = dict.fromkeys(PostgresTable.types, (None,))

    def __init__(self, folder):
        self.folder = folder

    def path(self, name):
        return self.folder / f"{name}.{self.ending}"

    def source(self):
        return {"from_file": str(self.path("given"))}

    def target(self):
        return {"file": str(self.path("taken")), "csv": {"escape_formulas": False}}

    def drop(self, name):
        self.path(name).unlink(missing_ok=True)

    def holds(self, value):
        return True


class CsvFile(File):
    """As PostgreSQL spells it: NULL is an empty cell, and empty text is quoted."""

    ending = "csv"

    def write(self, name, type_, rows):
        cells = ((number, "" if v is None else '"' + spelled(v).replace('"', '""') + '"') for number, v in rows)
        self.path(name).write_text("id,v\n" + "".join(f"{number},{cell}\n" for number, cell in cells), newline="")

    def read(self, name):
        csv.field_size_limit(2**30)
        with self.path(name).open(newline="") as lines:
            nulls = re.findall(r"^(\d+),\r$", lines.read(), re.MULTILINE)
            lines.seek(0)
            return {int(row["id"]): None if row["id"] in nulls else row["v"] for row in csv.DictReader(lines)}


class JsonFile(File):
    ending = "jsonl"

    def holds(self, value):
        return not isinstance(value, Json) or value.startswith(("{", "["))

    def write(self, name, type_, rows):
        def text(value):
            if value is None:
                return "null"
            is_literal = isinstance(value, int | float | Decimal | Json) and is_finite(value)
            return spelled(value).replace("\n", " ") if is_literal else json.dumps(spelled(value))

        self.path(name).write_text("".join(f'{{"id": {number}, "v": {text(value)}}}\n' for number, value in rows))

    def read(self, name):
        with self.path(name).open("rb") as lines:
            return {row["id"]: row["v"] for row in (json.loads(line, parse_float=Decimal) for line in lines)}


class ParquetFile(File):
    ending = "parquet"
    types: ClassVar = {
        "boolean": [pa.bool_()],
        "integer": [pa.int64(), pa.int8(), pa.uint32(), pa.float64()],
        "decimal": [pa.decimal256(76, 30), pa.decimal128(10, 2), pa.float32()],
        "float": [pa.float64(), pa.float32()],
        "text": [pa.string()],
        "binary": [pa.binary(), pa.binary(2)],
        "date": [pa.date32()],
        "time": [pa.time64("us"), pa.time32("ms")],
        "timestamp": [pa.timestamp("us"), pa.timestamp("ms"), pa.timestamp("ns"), pa.date32()],
        "timestamptz": [pa.timestamp("us", "Europe/Berlin"), pa.timestamp("ms", "UTC")],
        "interval": [pa.duration("us"), pa.duration("s")],
        "json": [pa.json_()],
        "uuid": [pa.uuid()],
    }

    def holds(self, value):
        if isinstance(value, Decimal):
            return value.is_finite() and value.adjusted() < 46 and value.as_tuple().exponent >= -30
        return True

    def write(self, name, type_, rows):
        values = [value.bytes if isinstance(value, UUID) else value for _, value in rows]
        columns = {"id": pa.array([number for number, _ in rows], pa.int64()), "v": pa.array(values, type_)}
        parquet.write_table(pa.table(columns), self.path(name))

    def read(self, name):
        table = parquet.read_table(self.path(name))
        values = table["v"]
        if values.type == pa.float32():
            values = values.cast(pa.string()).cast(pa.float64())
        elif pa.types.is_timestamp(values.type):
            values = values.cast(pa.timestamp("us", values.type.tz and "UTC"))
        return dict(zip(table["id"].to_pylist(), values.to_pylist(), strict=True))
