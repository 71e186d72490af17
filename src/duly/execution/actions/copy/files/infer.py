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
_PLAIN_NUMBER = re.compile(r"-?(?!0\d)(?:\d[\d.,'’ \xa0\u202f]*)(?:[eE][+-]\d+)?|-?\d\.\d+[eE]\d+", re.ASCII)
# Phone numbers, versions and postal codes are grouped like this too.
_GROUPED_DIGITS = re.compile(r"\d{1,3}(?:(?:\.\d{3}){2,}|(?:[ \xa0\u202f]\d{3})+)")
_LIKELY_DATE = re.compile(r"\d{4}-\d\d-\d\d|(?:19|2[01])\d\d|(?!\d{4})")  # 1001/2/3 is a code
_NUMBER_LABELS = {"integer", "decimal", "float", "wide", "special"}


class Inference:
    """What the values of one column have been seen to be."""

    def __init__(self, column: Column) -> None:
        self._notation, self._system = column.notation, column.type.system
        self._labels: Counter[str] = Counter()
        self._first_text = ""
        self._doubt: tuple[str, Loss] | None = None
        self._address = self._grouped = ""
        self._shapes: set[int] = set()
        """How many groups of three digits the numbers have, or 0 for one with a sign or a fraction."""

    def see(self, values: Sequence[Any]) -> None:
        if "text" in self._labels and self._notation:
            return
        present = [value for value in values if value is not None]
        if self._notation and not self._notation.date_format:
            for label in self._labels.keys() - (set() if self._notation.decimal == "." else {"decimal"}):
                if (test := _QUICK.get(label)) and test(present):
                    self._labels[label] += len(present)
                    if label in _NUMBER_LABELS and len(self._shapes) < 2:
                        self._shapes.update(map(_shape, present[:100]))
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
        if notation and numbers.IP_ADDRESS.fullmatch(text) and _GROUPED_DIGITS.fullmatch(text):
            self._address = self._address or text
            return "integer"
        text = numbers.normalized(text) if notation else text
        is_number = notation and _PLAIN_NUMBER.fullmatch(text) and not times.DAY_AND_MONTH.match(text)
        try:
            if (notation and notation.date_format) or (_LIKELY_DATE.match(text) and not (is_number or text.isdigit())):
                at, fraction = times.parse(text, notation or Notation())
                if len(fraction) <= 6:
                    return "timestamptz" if at.tzinfo else "timestamp" if ":" in text or at.hour else "date"
        except Loss as loss:
            if notation and times.DAY_AND_MONTH.match(text):
                return self._doubtful(text, loss)
        return self._label_as_number(text) if is_number else "text"

    def _label_as_number(self, text: str) -> str:
        try:
            number = numbers.parse(text, _TEXT, self._notation)
        except Loss as loss:
            return self._doubtful(text, loss) if numbers.AMBIGUOUS.fullmatch(text) else "text"
        self._shapes.add(_shape(str(number)))
        if _GROUPED_DIGITS.fullmatch(text) and not ("." in text and self._notation and self._notation.is_given):
            self._grouped = self._grouped or text
        return _number_label(number)

    @property
    def code(self) -> str | None:
        """A value that is grouped like thousands, in a column where nothing shows that it is an amount."""
        if not self._labels.keys() <= _NUMBER_LABELS:
            return None
        # Only the mark's being certain, from other values or from the task, makes an amount of 10.100.200.100.
        is_amount = self._notation and self._notation.grouped and self._shapes - {1}
        if self._address and not is_amount:
            return self._address
        return self._grouped if self._grouped and len(self._shapes) == 1 and 0 not in self._shapes else None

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
        elif labels <= _NUMBER_LABELS and labels != {"special"} and not self.code:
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


def _shape(number: str) -> int:
    return (len(number) + 2) // 3 if number.isdigit() else 0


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
