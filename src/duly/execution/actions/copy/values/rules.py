"""Chooses, for a source type and a target type, the function that converts and checks each value."""

import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from duly.execution.actions.copy.values import nested, numbers, spelling, times
from duly.execution.actions.copy.values.types import DATES, NUMBERS, Loss, Notation, ValueType

Convert = Callable[[str], Any]
_HEX = re.compile(r"\\x(?:[0-9a-fA-F]{2})*")
_SQLITE_NUMBER = re.compile(r"\s*[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\s*", re.ASCII)
_SECONDS = re.compile(r"\s*[+-]?\d+(?:\.\d*)?(?:[eE][+-]?\d\d?)?\s*", re.ASCII)
_SQLITE_INTEGER = ValueType("integer", "sqlite", "SQLite's integer")
_SQLITE_FLOAT = ValueType("float", "sqlite", "SQLite's float")
# The characters that MySQL's common sets lack. For the other sets, the server refuses them.
_LACKING = {
    "ascii": re.compile(r"[^\0-\x7f]"),
    "latin1": re.compile(
        rf"[^\0-\x7f\xa0-\xff\x81\x8d\x8f\x90\x9d{bytes(range(128, 160)).decode('cp1252', 'ignore')}]"
    ),
    **dict.fromkeys(("utf8", "utf8mb3"), re.compile(r"[^\0-\uffff]")),
}
_TO_NUMBER = {"integer": numbers.to_integer, "decimal": numbers.to_decimal, "float": numbers.to_float}


class Rule(NamedTuple):
    """How the values of one type get into another."""

    convert: Convert
    """Returns the value to store, or raises Loss."""
    all_fit: Callable[[Sequence[str]], bool] | None = None
    """A quick test for values that can all be stored as they are."""
    when_fit: Convert | None = None
    """What is still to be done to each of those."""


def all_match(pattern: str | None) -> Callable[[Sequence[str]], bool] | None:
    """Return a test of many values at once, which is several times as fast as one match for each."""
    if pattern is None:
        return None
    misfit = re.compile(rf"\n(?!(?:{pattern})\n|\Z)", re.ASCII).search

    def test(values: Sequence[str]) -> bool:
        lines = "\n".join(values)
        return not values or (lines.count("\n") == len(values) - 1 and not misfit(f"\n{lines}\n"))

    return test


@cache
def rule(source: ValueType, target: ValueType, notation: Notation | None, zone: ZoneInfo) -> Rule | None:
    """Return the rule, or None if the source's system guarantees that every value fits as it is."""
    if target.system == "sqlite" and target.kind in NUMBERS:
        return _as_python_number(_to_number(source, target, notation), int if target.kind == "integer" else float)
    if _always_fits(source, target):
        return None
    if target.kind in NUMBERS:
        return _to_number(source, target, notation)
    if target.kind in DATES:
        pattern = None if notation and notation.date_format else times.fitting_pattern(target)
        all_fit = _has_no_zero_date if _is_mysql_instant(source, target) else all_match(pattern)
        return Rule(lambda text: times.to_date_or_timestamp(text, source, target, notation, zone), all_fit)
    match target.kind:
        case "any" if notation:
            return _cell_to_untyped(source, target, notation, zone)
        case "any":
            return _to_untyped(source, target, zone)
        case "boolean":
            return Rule(lambda text: numbers.to_boolean(text, source), all_match("[tf]"))
        case "time":
            return Rule(lambda text: times.to_time(text, source, target), all_match(times.fitting_pattern(target)))
        case "binary":
            return Rule(lambda text: _to_binary(text, source, target))
        case "uuid":
            return Rule(_to_uuid, all_match(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"))
        case "json":
            return _to_json(source, target, zone)
        case "array":
            return Rule(lambda text: _to_array(text, source, target, zone))
        case "interval" if target.system == "parquet":
            return Rule(lambda text: times.to_seconds(text, target))
        case "interval" if not source.system == "postgresql" == target.system or source.kind != "interval":
            return Rule(lambda text: times.to_interval(_as_interval(text, source), target))
    return _to_text(source, target, zone)


def _always_fits(source: ValueType, target: ValueType) -> bool:
    is_mysql_number = source.system == "mysql" and source.kind in NUMBERS and source.name and source.bits == 64
    if source.system not in ("postgresql", "parquet") and not (is_mysql_number and target.system == "postgresql"):
        return False
    if source == target:
        return source.kind != "interval" or source.system == "postgresql"
    if source.kind == "integer" == target.kind and target.system != "mysql":
        return target.range.start <= source.range.start and source.range.stop <= target.range.stop
    if source.kind == "float" == target.kind:
        return target.bits == 64 and target.system in ("postgresql", "parquet")
    is_free_text = target.kind == "text" and target.length is None and target.max_bytes is None
    return is_free_text and source.system == "postgresql" == target.system


def _is_mysql_instant(source: ValueType, target: ValueType) -> bool:
    """Return whether a TIMESTAMP goes to a column of PostgreSQL that holds all its values but the zero date."""
    is_pair = (source.system, target.system) == ("mysql", "postgresql") and source.kind == target.kind == "timestamptz"
    return is_pair and target.scale in (None, 6)


def _has_no_zero_date(values: Sequence[str]) -> bool:
    return "0000-00" not in "".join(values)


def _to_number(source: ValueType, target: ValueType, notation: Notation | None) -> Rule:
    to_target = _TO_NUMBER[target.kind]
    takes_words = target.name.startswith(("tinyint(1)", "bit(1)")) and source.kind == "text"

    def convert(text: str) -> str:
        is_flag = notation and target.kind == "integer" and text.lower() in ("true", "false")
        if is_flag or (takes_words and text.strip().isalpha()):
            return "1" if numbers.to_boolean(text, source) == "t" else "0"
        converted = to_target(numbers.parse(text, source, notation), source, target)
        numbers.check_not_a_code(text, source, converted)
        return converted

    all_fit = all_match(numbers.fitting_pattern(source, target, notation))
    is_double = target.kind == "float" and target.bits == 64 and not (target.precision or target.unsigned)
    if not (is_double and all_fit) or source.kind == "integer" or (notation and notation.decimal != "."):
        return Rule(convert, all_fit)

    def convert_long(text: str) -> str:
        """Pass the shortest digits of a float, which is how programs write them."""
        try:
            return text if "." in text and repr(float(text)) == text else convert(text)
        except ValueError:
            return convert(text)

    def all_short(values: Sequence[str]) -> bool:
        return all_fit(values) or all_fit(numbers.not_shortest(values))

    return Rule(convert_long, all_short if source.system == "csv" else all_fit)


def _as_python_number(found: Rule, number: Callable[[str], Any]) -> Rule:
    """Give SQLite numbers, not text: its own reading of a float can be one bit off."""

    def convert(text: str) -> Any:
        try:
            return number(found.convert(text))
        except Loss as loss:
            loss.nearest = number(loss.nearest) if isinstance(loss.nearest, str) else loss.nearest
            raise

    return Rule(convert, found.all_fit, number)


def _to_text(source: ValueType, target: ValueType, zone: ZoneInfo) -> Rule | None:
    spell = None if source.system == "postgresql" == target.system else spelling.as_text(source, zone)
    if source.kind == "interval" and target.system == "sqlite":
        spell = spelling.seconds_or_text
    refuses_nul, lacking = target.system == "postgresql", _LACKING.get(target.charset)
    longest = min(target.length or 2**40, (target.max_bytes or 2**40) // 4)

    def convert(text: str) -> str:
        text = spell(text) if spell else text
        if source.padded and (target.padded or len(text) > longest):
            text = text.rstrip(" ")
        kept = text.replace("\0", "") if refuses_nul else text
        kept = kept[: target.length]
        if target.max_bytes and len(kept) > longest:
            kept = kept.encode()[: target.max_bytes].decode(errors="ignore")
        if refuses_nul and "\0" in text:
            raise Loss("PostgreSQL has none in text", kept, fix="Make the column binary", what="a NUL character")
        if lacking and (found := lacking.search(text)):
            raise Loss(f"{target.charset} has no {found[0]!r}", lacking.sub("?", kept), fix="Make the column utf8mb4")
        if target.choices and not _is_choice(text, target):
            raise Loss(f"it is not one of {target}", fix="Correct the value, or add it to the column's choices")
        if kept != text:
            raise Loss(f"it is too long for {target}", kept)
        if target.padded and text.endswith(" "):
            raise Loss(f"{target} drops spaces at the end", text, fix="Make the column varchar")
        return text

    def all_fit(values: Sequence[str]) -> bool:
        if max(map(len, values), default=0) > longest:
            return False
        return "\0" not in "".join(values) if refuses_nul else not (lacking and lacking.search("".join(values)))

    if spell or target.padded or target.choices:
        return Rule(convert)
    return Rule(convert, all_fit) if refuses_nul or target.length or target.max_bytes else None


def _as_interval(text: str, source: ValueType) -> str:
    if source.kind == "time":
        return text.rstrip("0").rstrip(".") if "." in text else text
    # A column such as `interval hour` would read 7200 as hours.
    return f"{Decimal(text):f} seconds" if _SECONDS.fullmatch(text) else text


def _is_choice(text: str, target: ValueType) -> bool:
    if target.name.startswith("set"):  # the server would sort the members, and drop one that comes twice
        return text == ",".join(choice for choice in target.choices if choice in text.split(","))
    return text in target.choices


def _to_binary(text: str, source: ValueType, target: ValueType) -> str:
    is_hex = source.kind == "binary" or (source.system in ("csv", "jsonl", "postgresql") and _HEX.fullmatch(text))
    if source.kind == "uuid" and target.length == 16:
        text = "\\x" + text.replace("-", "")
    elif not is_hex:
        text = "\\x" + text.encode().hex()
    size = len(text) // 2 - 1
    if target.length is not None and size > target.length:
        raise Loss(f"it is too long for {target}", text[: 2 + 2 * target.length])
    if target.padded and size != target.length:
        filled = text.ljust(2 + 2 * (target.length or 0), "0")
        raise Loss(f"{target} would fill it up with zero bytes", filled, fix="Make the column varbinary")
    return text


def _to_uuid(text: str) -> str:
    try:
        return str(uuid.UUID(text.removeprefix("\\x")))
    except ValueError:
        raise Loss("it is not a UUID", fix="Correct the value, or make the column text") from None


def _to_json(source: ValueType, target: ValueType, zone: ZoneInfo) -> Rule:
    if target.system == "jsonl":
        return Rule(spelling.as_json(source, zone))
    is_json = source.kind == "json" or (source.kind == "text" and source.system != "jsonl")
    spell = str if is_json else spelling.as_json(source, zone)
    drops_keys, rounds = (target.system, target.name) != ("postgresql", "json"), target.system == "mysql"
    return Rule(lambda text: nested.check_json(spell(text), drops_keys=drops_keys, rounds=rounds))


def _to_array(text: str, source: ValueType, target: ValueType, zone: ZoneInfo) -> str:
    bounds, literal = text.split("=", 1) if source.kind == "array" and text.startswith("[") else ("", text)
    try:
        items = nested.loads(text) if literal.lstrip().startswith("[") else nested.parse_array(literal.strip())
    except ValueError:
        raise Loss("it is not an array", fix="Write it like [1, 2] or {1,2}") from None
    losses: list[Loss] = []

    def convert(item: Any) -> Any:
        kind, spell = spelling.of_python(type(item))
        element = source.element or ValueType(kind, "jsonl" if literal.lstrip().startswith("[") else "other")
        found = rule(element, target.element or ValueType("text"), None, zone)
        try:
            return found.convert(spell(item)) if found else spell(item)
        except Loss as loss:
            if loss.nearest is ...:
                raise
            losses.append(loss)
            return loss.nearest

    converted = (f"{bounds}=" if bounds else "") + nested.array_text(items, convert)
    if losses:
        raise Loss(str(losses[0]), converted, fix=losses[0].fix)
    return converted


def _to_untyped(source: ValueType, target: ValueType, zone: ZoneInfo) -> Rule:
    """Convert for a SQLite column that takes any value. All but a BLOB column turn text like 1e3 into a number."""
    if source.kind == "boolean":
        return Rule(lambda text: int(text == "t"))
    if source.kind == "binary":
        return Rule(lambda text: bytes.fromhex(text[2:]))
    if source.kind in NUMBERS:
        return Rule(lambda text: _sqlite_number(Decimal(text), source))
    as_text = _to_text(source, replace(target, kind="text"), zone)
    is_numeric = target.name != "" and "BLOB" not in target.name.upper()

    def convert(text: str) -> Any:
        text = as_text.convert(text) if as_text else text
        if not (is_numeric and _SQLITE_NUMBER.fullmatch(text)):
            return text
        number = _sqlite_number(numbers.parse(text, ValueType("text"), None), source)
        numbers.check_not_a_code(text, source, number)
        if "e" in text.lower() and not re.search(r"[.+-]", text):
            raise Loss(f"SQLite turns it into a number in a column of {target}", number, fix="Make the column TEXT")
        return number

    return Rule(convert)


def _cell_to_untyped(source: ValueType, target: ValueType, notation: Notation, zone: ZoneInfo) -> Rule:
    """Convert a CSV file's cell to what the column's declared type says, since SQLite would store any spelling."""
    declared, as_it_is = target.name.upper(), _to_untyped(source, target, zone)

    def to_number(text: str) -> int | float:
        number = _sqlite_number(numbers.parse(text, source, notation), source)
        numbers.check_not_a_code(text, source, number)
        return number

    def to_time(text: str) -> Any:
        if text.isdigit() and len(text) > 8:  # seconds since 1970
            return as_it_is.convert(text)
        moment = times.parse(text, notation)
        return moment.text() if ":" in text or moment.at.hour or moment.at.minute else moment.at.date().isoformat()

    if declared.startswith("BOOL"):
        return Rule(lambda text: int(numbers.to_boolean(text, source) == "t"))
    if declared.startswith(("DATE", "TIMESTAMP")):
        return Rule(to_time)
    return Rule(to_number) if declared.startswith(("NUM", "DEC")) else as_it_is


def _sqlite_number(number: Decimal, source: ValueType) -> int | float:
    is_whole = source.kind != "float" and number.is_finite() and number == number.to_integral_value()
    if is_whole and _SQLITE_INTEGER.range.start <= number < _SQLITE_INTEGER.range.stop:
        return int(number)
    try:
        return float(numbers.to_float(number, _SQLITE_INTEGER if is_whole else source, _SQLITE_FLOAT))
    except Loss as loss:
        nearest = float(loss.nearest) if isinstance(loss.nearest, str) else loss.nearest
        raise Loss(str(loss), nearest, fix="Make the column TEXT") from None
