from datetime import date, datetime
from decimal import Decimal

import pytest
from pydantic import ValidationError

from duly.errors import BadValue
from duly.model.tasks.inputs import InputSpec


@pytest.mark.parametrize(
    ("spec", "given", "value"),
    [
        ({}, "  bob\n", "bob"),
        ({}, 42, "42"),
        ({"type": "multiline"}, " a\r\nb\n", " a\nb\n"),
        ({"type": "integer"}, " +007 ", 7),
        ({"type": "integer"}, 7.0, 7),
        ({"type": "integer"}, "9007199254740993", 9007199254740993),
        ({"type": "number"}, "0.10", 0.1),
        ({"type": "number"}, Decimal("19.99"), 19.99),
        ({"type": "number"}, "1e3", 1000.0),
        ({"type": "number"}, "12", 12),
        ({"type": "boolean"}, "Yes", True),
        ({"type": "boolean"}, 0, False),
        ({"type": "date"}, "14 Mar 2027", "2027-03-14"),
        ({"type": "Date", "min": "14.3.2027", "max": "2027-03-14"}, date(2027, 3, 14), "2027-03-14"),
        ({"choices": ["north", "south"]}, "NORTH", "north"),
        ({"choices": [1, 2]}, "2", 2),
        ({"default": 7}, "8", 8),
        ({"default": False}, "on", True),
        ({"min": 0.5}, "0.5", 0.5),
        ({"pattern": "a|b"}, "b", "b"),
    ],
)
def test_a_value_is_read(spec, given, value):
    read = InputSpec.model_validate(InputSpec.model_validate(spec).to_data()).read(given)
    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(
    ("spec", "given", "words"),
    [
        ({}, "a\nb", "not one line"),
        ({}, "a\x1b[2J", "not one line"),
        ({}, ["a"], "not text"),
        ({"type": "integer"}, "banana", "not a whole number"),
        ({"type": "integer"}, "1.000", "not a whole number"),
        ({"type": "integer"}, "1_000", "not a whole number"),
        ({"type": "integer"}, True, "not a whole number"),
        ({"type": "integer"}, 1.5, "not a whole number"),
        ({"type": "number"}, "1,5", "with a point"),
        ({"type": "number"}, "nan", "not a number"),
        ({"type": "number"}, "1e999", "would be rounded"),
        ({"type": "number"}, "12345678901234567.89", "would be rounded"),
        ({"type": "boolean"}, "maybe", "neither true nor false"),
        ({"type": "date"}, "3/4/2027", "ambiguous"),
        ({"type": "date"}, "2027-02-30", "not a date"),
        ({"type": "date"}, datetime(2027, 1, 1), "not a date"),
        ({"type": "date", "max": "2027-01-01"}, "2027-01-02", "after 2027-01-01"),
        ({"min": 1}, "0", "0 is less than 1"),
        ({"max": 0}, "1", "1 is more than 0"),
        ({"choices": ["north", "south"]}, "west", "not one of north, south"),
        ({"choices": ["ab", "AB"]}, "Ab", "not one of"),
        ({"pattern": "[a-z]+"}, "bob; reboot", "does not match"),
        ({"pattern": "a|b"}, "ab", "does not match"),
        ({"type": "multiline", "pattern": "[a-z]+$"}, "bob\n", "does not match"),
        ({"pattern": "(a+)+"}, "a" * 5000 + "b", "does not match"),
    ],
)
def test_a_value_is_refused(spec, given, words):
    with pytest.raises(BadValue, match=words):
        InputSpec.model_validate(spec).read(given)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"type": "intger"}, "integer"),
        ({"type": "integer", "default": "x"}, "not a whole number"),
        ({"default": 0, "min": 1}, "less than 1"),
        ({"default": "west", "choices": ["north"]}, "not one of"),
        ({"min": 2, "max": 1}, "no value fits"),
        ({"type": "text", "max": 5}, "are for the types"),
        ({"type": "integer", "pattern": "1"}, "is for text"),
        ({"pattern": "a)|(b"}, "cannot be used"),
        ({"pattern": "(?=a)"}, "look-around"),
        ({"choices": []}, "at least 1"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(spec, words):
    with pytest.raises(ValidationError, match=words):
        InputSpec.model_validate(spec)
