"""The types of columns, and the table of what each becomes in each target.

Between a source and a target a value is text, spelled as PostgreSQL spells it, since text can hold any value exactly.
Only a `dynamic` column carries Python objects: there each value has a type of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Kind = Literal[
    "boolean", "integer", "decimal", "float", "text", "binary", "date", "time", "timestamp", "timestamptz",
    "interval", "json", "uuid", "array", "other", "any",
]  # fmt: skip
System = Literal["postgresql", "mysql", "sqlite", "parquet", "csv", "jsonl", "other"]

NUMBERS = ("integer", "decimal", "float")
DATES = ("date", "timestamp", "timestamptz")


@dataclass(frozen=True, slots=True)
class ValueType:
    """A kind of value, and the limits that a column puts on it. A limit of None is no limit."""

    kind: Kind
    system: System = "other"
    name: str = ""
    """The system's own name for the type."""
    bits: int = 64
    """The size of an integer or a float."""
    unsigned: bool = False
    precision: int | None = None
    scale: int | None = None
    """The digits after the point, in a number or in a time's seconds."""
    length: int | None = None
    """In characters, or in bytes for binary data."""
    max_bytes: int | None = None
    charset: str = ""
    """MySQL's name for the set of characters."""
    padded: bool = False
    """Whether shorter values are filled up to `length`."""
    zoned: bool = False
    """Whether a time of day has an offset."""
    seconds: range | None = None
    """The seconds since 1970 that a timestamp may stand at."""
    choices: tuple[str, ...] = ()
    element: "ValueType | None" = None
    opaque: bool = False
    """Whether two types of this name may differ, as composite types may."""

    @property
    def range(self) -> range:
        """The values of an integer type."""
        return range(2**self.bits) if self.unsigned else range(-(2 ** (self.bits - 1)), 2 ** (self.bits - 1))

    def __str__(self) -> str:
        return self.name or self.kind


@dataclass(frozen=True, slots=True)
class Notation:
    """How a CSV file spells a column's numbers and dates."""

    decimal: str | None = "."
    """None where the file does not show it, so that 1.234 is ambiguous."""
    grouped: bool = False
    """Whether the decimal mark is certain, so that the other mark can only group thousands."""
    date_format: str | None = None
    is_given: bool = False
    """Whether the task names the decimal mark."""


@dataclass(frozen=True, slots=True)
class Column:
    """A column of a source or a target."""

    name: str
    type: ValueType
    dynamic: bool = False
    """Whether its values are Python objects of any type, whatever `type` declares."""
    notation: Notation | None = None
    generated: bool = False
    identity: bool = False
    """Whether the database numbers it."""
    fills_null: bool = False
    """Whether the database would store a value of its own in place of NULL."""


@dataclass(slots=True)
class Batch:
    """Some rows, held column by column."""

    columns: list[Sequence[Any]]
    file: str | None = None
    row_numbers: Sequence[int] = field(default=())
    """Each row's place among the rows of `file`."""

    def __len__(self) -> int:
        return len(self.columns[0])

    def only(self, indexes: Sequence[int]) -> "Batch":
        numbers = [self.row_numbers[index] for index in indexes] if self.file else ()
        return Batch([[column[index] for index in indexes] for column in self.columns], self.file, numbers)


class Becomes(NamedTuple):
    """What a kind of value is stored as in a new table or file."""

    postgresql: str
    mysql: str
    sqlite: str
    parquet: str
    csv: str
    jsonl: str


BECOMES: dict[Kind, Becomes] = {
    "boolean": Becomes("boolean", "boolean", "BOOLEAN", "bool", "`true`, `false`", "boolean"),
    "integer": Becomes("bigint", "bigint", "BIGINT", "int64", "digits", "number"),
    "decimal": Becomes("numeric(p,s)", "decimal(p,s)", "NUMERIC", "decimal(p,s)", "all digits", "number, all digits"),
    "float": Becomes("double precision", "double", "DOUBLE", "double", "shortest digits", "number"),
    "text": Becomes("text", "longtext", "TEXT", "string", "text", "string"),
    "binary": Becomes("bytea", "longblob", "BLOB", "binary", "`\\x00ff`", "string, as in CSV"),
    "date": Becomes("date", "date", "DATE", "date32", "ISO 8601", "string"),
    "time": Becomes("time", "time(6)", "TEXT", "time64[us]", "ISO 8601", "string"),
    "timestamp": Becomes("timestamp", "datetime(6)", "DATETIME", "timestamp[us]", "ISO 8601", "string"),
    "timestamptz": Becomes("timestamptz", "datetime(6)", "DATETIME", "timestamp[us, UTC]", "ISO 8601", "string"),
    "interval": Becomes("interval", "longtext", "TEXT", "string", "seconds, or `1 mon`", "seconds"),
    "json": Becomes("jsonb", "longtext", "TEXT", "string", "JSON", "JSON"),
    "uuid": Becomes("uuid", "char(36)", "TEXT", "string", "text", "string"),
    "array": Becomes("text", "longtext", "TEXT", "string", "JSON", "array"),
    "other": Becomes("text", "longtext", "TEXT", "string", "text", "string"),
}
# The most digits and the most after the point; then what a decimal that declares none is given.
_DECIMALS = {"postgresql": (1000, 1000, ""), "mysql": (65, 30, "(65,30)"), "parquet": (76, 76, "(38,18)")}


def new_type_name(source: ValueType, system: Literal["postgresql", "mysql", "sqlite", "parquet"]) -> str:
    """Return the name of the type that a new column is given for values of the source's type."""
    kind, precision, scale = source.kind, source.precision, source.scale or 0
    if kind == "any":
        return "" if system == "sqlite" else new_type_name(ValueType("text"), system)
    if kind == "integer" and source.unsigned and source.bits == 64 and system != "sqlite":
        kind, precision = "decimal", 20
    if kind == "time" and source.zoned:
        kind = "other"
    name: str = getattr(BECOMES[kind], system)
    if "(p,s)" in name:
        most, most_scale, undeclared = _DECIMALS[system]
        digits = max(precision - min(scale, 0), scale) if precision else 0
        fits = 0 < digits <= most and scale <= most_scale
        return name.replace("(p,s)", f"({digits},{max(scale, 0)})" if fits else undeclared)
    return name.replace("[us", "[ns") if scale > 6 else name


class Loss(Exception):
    """A value that the target cannot hold as it is."""

    def __init__(self, reason: str, nearest: Any = ..., *, fix: str | None = None, what: str = "") -> None:
        super().__init__(reason)
        self.nearest = nearest
        """What `allow_loss` stores in its place. Without one, the value is refused even then."""
        self.fix = fix
        self.what = what
        """The part of the value that is at fault."""


class ClockChange(Loss):
    """A time that a change of the clocks makes ambiguous, or skips."""
