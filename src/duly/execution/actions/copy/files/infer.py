"""Finds the type of a CSV or JSON Lines column for a new table or file, from every one of its values."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from duly.execution.actions.copy.values import numbers, times
from duly.execution.actions.copy.values.rules import all_match
from duly.execution.actions.copy.values.types import Column, Kind, Loss, Notation, System, ValueType

_TEXT, _DOUBLE = ValueType("text", "csv"), ValueType("float")
_CLOCK = r"[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?"
_QUICK = {
    "integer": all_match(r"-?[1-9]\d{0,17}|0"),
    "decimal": all_match(r"(?:-?[1-9]\d{0,17}|-?0(?=\.)|0)(?:\.\d{1,18})?"),
    "date": all_match(times.DATE_PATTERN),
    "timestamp": all_match(times.DATE_PATTERN + _CLOCK),
    "timestamptz": all_match(times.DATE_PATTERN + _CLOCK + r"(?:Z|[+-](?:0\d|1[0-4])(?::[0-5]\d)?)"),
}
# Codes such as 007, +4915112345 and 12E3 are text.
_PLAIN_NUMBER = re.compile(r"[-−]?(?!0\d)(?:\d[\d.,'’ \xa0\u202f]*)(?:[eE][+-]\d+)?|-?\d\.\d+[eE]\d+", re.ASCII)
_NUMBER_LABELS = {"integer", "decimal", "float", "wide", "special"}


class Inference:
    """What the values of one column have been seen to be."""

    def __init__(self, column: Column) -> None:
        self._notation, self._system = column.notation, column.type.system
        self._labels: Counter[str] = Counter()
        self._first_text = ""
        self._doubt: tuple[str, Loss] | None = None

    def see(self, values: Sequence[Any]) -> None:
        if "text" in self._labels and self._notation:
            return
        present = [value for value in values if value is not None]
        if self._notation and not self._notation.date_format:
            for label in self._labels.keys() - (set() if self._notation.decimal == "." else {"decimal"}):
                if (test := _QUICK.get(label)) and test(present):
                    self._labels[label] += len(present)
                    return
        self._labels.update(filter(None, map(self._label, present)))

    def _label(self, value: Any) -> str | None:
        match value:
            case str():
                if (label := self._text_label(value)) == "text":
                    self._first_text = self._first_text or value
                return label
            case bool():
                return "boolean"
            case int() | Decimal() | float():
                return _number_label(Decimal(value))
        return "json"

    def _text_label(self, value: str) -> str | None:
        text, notation = value.strip() if self._notation else value, self._notation
        if notation and not text:
            return None
        if text in ("NaN", "nan", "inf", "-inf", "Infinity", "-Infinity"):
            return "special"
        if notation and text.lower() in ("true", "false"):
            return "boolean"
        is_number = notation and _PLAIN_NUMBER.fullmatch(text) and not times.DAY_AND_MONTH.match(text)
        try:
            if (notation and notation.date_format) or not (is_number or text.isdigit()):
                at, fraction = times.parse(text, notation or Notation())
                if len(fraction) <= 6:
                    return "timestamptz" if at.tzinfo else "timestamp" if ":" in text or at.hour else "date"
        except Loss as loss:
            if notation and times.DAY_AND_MONTH.match(text):
                return self._doubtful(text, loss)
        try:
            return _number_label(numbers.parse(text, _TEXT, notation)) if is_number else "text"
        except Loss as loss:
            return self._doubtful(text, loss) if numbers.AMBIGUOUS.fullmatch(text) else "text"

    def _doubtful(self, text: str, loss: Loss) -> str:
        self._doubt = self._doubt or (text, loss)
        return "doubtful"

    @property
    def doubt(self) -> tuple[str, Loss] | None:
        """A value that is a number or a date in more than one way, in a column that holds no other text."""
        return None if "text" in self._labels else self._doubt

    @property
    def odd_text(self) -> str | None:
        """Text among what are mostly numbers or dates, such as a row of totals. Codes such as 01067 are not odd."""
        is_rare = 0 < 2 * self._labels["text"] < self._labels.total()
        return self._first_text if is_rare and not self._first_text.strip().lstrip("+").isdigit() else None

    def type_in(self, system: System) -> ValueType:
        labels = set(self._labels)
        kind: Kind = "json" if "json" in labels else "text"
        if not labels:
            kind = "any"
        elif labels <= _NUMBER_LABELS and labels != {"special"}:
            if labels <= {"integer", "decimal"} or system in ("postgresql", "jsonl"):
                kind = "integer" if labels == {"integer"} else "decimal"
            elif "wide" not in labels:
                kind = "float"
        elif labels == {"date", "timestamp"}:
            kind = "timestamp"
        else:
            kinds: tuple[Kind, ...] = ("boolean", "date", "timestamp", "timestamptz")
            kind = next((each for each in kinds if labels == {each}), kind)
        return ValueType(kind, self._system)


def _number_label(number: Decimal) -> str:
    exponent = number.as_tuple().exponent
    if not isinstance(exponent, int):
        return "special"
    if exponent == 0 and -(2**63) <= number < 2**63:
        return "integer"
    if exponent >= -18 and number.adjusted() < 20:
        return "decimal"
    try:
        numbers.to_float(number, _TEXT, _DOUBLE)
    except Loss:
        return "wide"
    return "float"
