"""Awkward values go through every pair of databases and formats. Each arrives equal, or is refused by its column.

COPY_SEED=7 draws other values, and COPY_SAMPLES=100 tries all of them on each narrower type.
"""

import json
import os
import random
import re
import struct
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pytest

from duly.execution.actions.errors import ActionFailed
from tests.support import columns
from tests.support.columns import Json

SEED, SAMPLES = os.environ.get("COPY_SEED", "1"), int(os.environ.get("COPY_SAMPLES", "2"))
SYSTEMS = ["postgresql", "mariadb", "sqlite", "csv", "jsonl", "parquet"]
INDIA = timezone(timedelta(hours=5, minutes=30))
# The first of each kind fits every type, so a copy that refused everything would not pass.
VALUES = {
    "boolean": [True, False],
    "integer": [7, 0, -1, 128, 2**15, 2**24 + 1, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)],
    "decimal": [
        *map(Decimal, ("7", "19.99", "-0.49", "0.004321", "99999999.995", "1.000000000000000001", "1E-30", "NaN")),
        *map(Decimal, ("12345678901234567890.123456789", "9007199254740993", "1E+40", "1E-40")),
    ],
    "float": [7.0, 0.1, 0.1 + 0.2, -2.5, 16777217.0, 1e22, 1.7976931348623157e308, 5e-324, *map(float, ("inf", "nan"))],
    "text": [
        *("plain", "", " ", "a ", "plain ", "abcde  ", "a", "007", "1e3", "1.50", "+4915112345", "NULL", "\\N", "\\."),
        *("a\tb\\", 'a,"b"\r\nc', "é😀\u2028", "a\0b", "=1+1", "2027-01-05", "true", "é" * 200, "x" * 70_000),
    ],
    "binary": [b"\0\xff", b"", b"\0", b"a ", b"\\x00", bytes(range(256))],
    "date": [date(2027, 1, 5), date(2024, 2, 29), date(1, 1, 1), date(1582, 10, 10), date(9999, 12, 31)],
    "time": [time(12, 34, 56), time(), time(23, 59, 59, 999999), time(0, 0, 0, 500000)],
    "timestamp": [
        *(datetime(2027, 1, 5), datetime(2026, 1, 2, 17, 30), datetime(2026, 3, 29, 2, 30, 0, 120000)),
        *(datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(1970, 1, 1), datetime.min, datetime.max),
    ],
    "timestamptz": [
        *(datetime(2027, 1, 5, 8, tzinfo=UTC), datetime(2026, 10, 25, 0, 30, 0, 1, tzinfo=UTC)),
        *(datetime(2027, 1, 1, 1, 2, 3, 456000, tzinfo=INDIA), datetime(1880, 1, 1, tzinfo=UTC)),
        *(datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)),
    ],
    "interval": [
        *(timedelta(hours=2), timedelta(), timedelta(microseconds=1), timedelta(seconds=-1.5), timedelta(minutes=90)),
        timedelta(days=200_000, microseconds=1),
    ],
    "json": [
        *map(Json, ('{"a": 1}', '{"wei": 1.000000000000000001}', "[12345678901234567890123, 1e400]", "[]", "1.10")),
        *map(Json, ('{"a": {"b": [null, "é\\n\\ud83d\\ude00"]},\n "": ""}', '"text"', '["\\u0000"]')),
    ],
    "uuid": [UUID("8d0f6b1e-52c4-4a77-9b3e-0c1d2e3f4a5b"), UUID("00000000-0000-4000-8000-000000000001"), UUID(int=0)],
}


def drawn(kind, rng):
    """Return a random value of a kind."""
    moment = datetime(1990, 1, 1) + timedelta(microseconds=rng.randrange(10**15))
    return {
        "integer": rng.randrange(-(2 ** (bits := rng.randrange(1, 63))), 2**bits),
        "decimal": Decimal(f"{rng.randrange(10 ** rng.randrange(1, 25))}E-{rng.randrange(20)}"),
        "float": struct.unpack("d", rng.randbytes(8))[0],
        "text": "".join(rng.choices("a0 ,;\t\n\r\"'\\%:é€😀", k=rng.randrange(1, 9))),
        "binary": rng.randbytes(rng.randrange(1, 9)),
        "date": moment.date(),
        "time": moment.time(),
        "timestamp": moment,
        "timestamptz": moment.replace(tzinfo=INDIA),
        "interval": moment - datetime(1990, 1, 1),
    }.get(kind, VALUES[kind][0])


def numbers(value):
    """A float stands both for its exact value and for its shortest digits."""
    found = {Decimal(value), Decimal(repr(value))} if isinstance(value, float) else {Decimal(value)}
    return {"nan" if each.is_nan() else each for each in found}


def as_instant(value):
    value = datetime.fromisoformat(value) if isinstance(value, str) else value
    value = value if isinstance(value, datetime) else datetime.combine(value, time())
    return value if value.tzinfo else value.replace(tzinfo=UTC)


def as_seconds(value):
    if isinstance(value, time):
        value = value.isoformat()
    if found := isinstance(value, str) and re.fullmatch(r"(?:(-?\d+) days? )?([+-]?)(\d+):(\d+):([\d.]+)", value):
        clock = int(found[3]) * 3600 + int(found[4]) * 60 + Decimal(found[5])
        return int(found[1] or 0) * 86400 + (-clock if found[2] == "-" else clock)
    return Decimal(columns.spelled(value))


def is_equal(kind, given, taken, is_parsed):
    if given is None or taken is None:
        return given is taken
    match kind:
        case "boolean":
            return given == {"true": True, "false": False, "1": True, "0": False}.get(taken, taken)
        case "integer":
            return given == Decimal(taken)
        case "decimal":
            return bool(numbers(given) & numbers(taken))
        case "float":
            return bool(numbers(given) & numbers(taken)) or given == float(taken)
        case "text":
            is_number = not isinstance(taken, str) and re.fullmatch(r"0|[1-9][\d.]*", given.strip())
            return Decimal(given) in numbers(taken) if is_number else given == taken
        case "binary":
            return taken in (given, columns.spelled(given))
        case "date" | "timestamp" | "timestamptz":
            return as_instant(given) == as_instant(taken)
        case "time" | "interval":
            return as_seconds(given) == as_seconds(taken)
        case "json":
            expected = json.loads(given, parse_float=Decimal)
            return (is_parsed and taken == expected) or json.loads(str(taken), parse_float=Decimal) == expected
    return given == UUID(str(taken))


@pytest.fixture
def table_in(request, connect, tmp_path):
    def table_in(system, name):
        files = {"csv": columns.CsvFile, "jsonl": columns.JsonFile, "parquet": columns.ParquetFile}
        if system in files:
            return files[system](tmp_path)
        url = connect(name, system).url
        if system == "mariadb":
            connection = request.getfixturevalue("mariadb").connect(url.rpartition("/")[2])
            table = columns.MariaTable(f"{url}?ssl_disabled=true", connection)  # TLS takes longer than the copy
        else:
            table = columns.SqliteTable(tmp_path / f"{name}.db") if system == "sqlite" else columns.PostgresTable(url)
        request.addfinalizer(table.connection.close)
        return table

    return table_in


class Trial:
    """Copies values of one kind, and gathers what went wrong."""

    def __init__(self, act, source, target, kind):
        self.act, self.source, self.target, self.kind = act, source, target, kind
        self.faults = []

    def copy(self, values, type_):
        """Copy into a column of that type, or with None into a new table. Returns the refusal, if there is one."""
        rows = dict(enumerate([VALUES[self.kind][0], None, *values], 1))
        self.source.write("given", self.source.types[self.kind][0], rows.items())
        options, old = self.source.source() | self.target.target(), {}
        if type_ is None:
            self.target.drop("taken")
        else:
            old = {0: None}
            self.target.write("taken", type_, old.items())
            options["write"] = "append"
        try:
            self.act("copy", options)
        except ActionFailed as refusal:
            if "column 'v'" not in str(refusal) or (old and self.target.read("taken") != old):
                self.fault(values, type_, refusal)
            return refusal
        taken, is_parsed = self.target.read("taken"), isinstance(self.target, columns.JsonFile)
        assert taken.keys() == (old | rows).keys()
        for number, given in rows.items():
            if not is_equal(self.kind, given, taken[number], is_parsed):
                self.fault(given, type_, repr(taken[number]))
        return None

    def fault(self, given, type_, outcome):
        self.faults.append(f"{self.kind} {given!r:.80} into {type_}: {outcome!s:.250}")


@pytest.mark.slow
@pytest.mark.parametrize("target", SYSTEMS)
@pytest.mark.parametrize("source", SYSTEMS)
def test_each_value_arrives_equal_or_is_refused_by_name(act, table_in, source, target):
    rng, faults = random.Random(f"{SEED} {source} {target}"), []
    source, target = table_in(source, "plant"), table_in(target, "warehouse")
    for kind, awkward in VALUES.items():
        values = list(filter(source.holds, [*awkward[1:], *(drawn(kind, rng) for _ in range(3))]))
        trial = Trial(act, source, target, kind)
        for type_ in dict.fromkeys([None, *target.types[kind]]):
            if trial.copy(values, type_) is None:
                continue
            # A bare number could be seconds, or hours and minutes.
            if (refusal := trial.copy([], type_)) and "'7200.000000': it is not a time of day" not in str(refusal):
                trial.fault(awkward[0], type_, refusal)
            for value in values if type_ is None else rng.sample(values, min(SAMPLES, len(values))):
                trial.copy([value], type_)
        faults += trial.faults
    assert not faults, "\n".join(faults)
