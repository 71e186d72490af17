"""Whatever a reader is given, its problems can be printed and its entries can be stored."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duly.formats.crontab.reader import read_crontab
from duly.formats.spreadsheet import read_tasks_csv
from duly.formats.task_files import read_data
from duly.model.bundle import MODELS, Source
from duly.model.schedules.spec import ScheduleSpec
from duly.model.validation.fields import fields_by_key
from tests.support.bundles import SAMPLES, read

READERS = {
    "tasks.yaml": lambda data: read(data, "yaml"),
    "tasks.toml": lambda data: read(data, "toml"),
    "tasks.json": lambda data: read(data, "json"),
    "tasks.csv": lambda data: read_tasks_csv(data, label="f"),
    "crontab.txt": lambda data: read_crontab(data, label="f", system=len(data) % 2 == 0),
}
PIECES = [
    *[
        "{",
        "}",
        "[",
        "]",
        "[[",
        '"',
        "'",
        '"""',
        ",",
        ":",
        ";",
        "=",
        ".",
        "#",
        "%",
        "\\",
        "*",
        "&",
        "!",
        "?",
        "|",
        ">",
        "-",
        "@",
        "<<:",
        "&a",
        "*a",
        "---",
        "~",
        "null",
        "1.10",
        "nan",
        "1e999",
        "\\ud800",
        "\\0",
        "é",
    ],
    *["", " ", "\n", "\r", "\t", "\0", "\x85", "{}", "[]"],
]
JARGON = re.compile(r"pydantic|Input should|valid (dictionary|tuple|string)|instance of|function-|Value error")
KEYS = sorted({key for model in (*MODELS.values(), ScheduleSpec) for key in fields_by_key(model)} | {"name", "days"})
seeded = settings(derandomize=True, max_examples=250, deadline=None, database=None)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([*PIECES, "10s", "m:f", "thread"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=8,
)


def check(bundle):
    for problem in bundle.problems + bundle.warnings:
        assert not JARGON.search(str(problem).encode().decode())
    for entry in bundle.entries:
        json.dumps(entry.spec.to_data(), allow_nan=False, ensure_ascii=False).encode()
        assert entry.problem("later").line or entry.source.line_of is None


@pytest.mark.parametrize("name", READERS)
@seeded
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 3), st.sampled_from(PIECES)), min_size=1, max_size=3))
def test_a_damaged_file_raises_nothing(name, edits):
    words = re.findall(r"\w+|\W", (SAMPLES / name).read_text())
    for place, length, piece in edits:
        words[place % len(words) : place % len(words) + length] = [piece]
    check(READERS[name]("".join(words).encode()))


@seeded
@given(st.binary(max_size=40) | st.lists(st.sampled_from(PIECES), max_size=12).map("".join).map(str.encode))
def test_noise_raises_nothing(data):
    for reader in READERS.values():
        check(reader(data))


@pytest.mark.slow
@seeded
@given(st.sampled_from(KEYS), values)
def test_any_value_under_any_key_raises_nothing(key, value):
    data = {f"{kind}s": {"a": value, "b": {key: value}} for kind in MODELS}
    data["tasks"] |= {"c": {"command": "x", key: value}, "d": {"command": "x", "schedule": {"every": "1s", key: value}}}
    data["defaults"] = {key: value}
    check(read_data(data, Source("program")))
    check(read(json.dumps(data), "json"))
