import csv
import io
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from duly.formats.export import dump_yaml, write_definitions
from duly.formats.spreadsheet import read_tasks_csv, write_tasks_csv
from duly.model.tasks.task import Task
from tests.support.bundles import data_of, read, sample

AWKWARD = [
    *[
        "NO",
        "on",
        "y",
        "null",
        "~",
        "true",
        "TRUE",
        "False",
        "010",
        "09",
        "1.10",
        "1e3",
        "0o7",
        "0x1F",
        "1_000",
        "18:30",
        "06:30",
        "2027-01-05",
        ".inf",
        "<<",
        "=",
        "-",
        "1.000",
    ],
    *["", " ", " a ", "a\n", "a\r\nb", "\n a\n\n", "a\x85b\u2028", "a: b #c", "*/5", "🙂", "\ufeffa", '"a"', '["a"]'],
    *["[ -f x ]", "{", "=1+1", "'=1", "''-x", "@daily", "+x", "\t=1", "a;=1", "a\n-b", " =1", "a,b", "＝1"],
]
texts = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)


def export(definitions, format):
    return write_tasks_csv(definitions) if format == "csv" else write_definitions(definitions, format)


def assert_round_trips(definitions):
    for format in ("yaml", "json", "csv"):
        text = export(definitions, format)
        again = data_of(read_tasks_csv(text.encode(), label="t") if format == "csv" else read(text.encode(), format))
        assert again == definitions
        assert export(again, format) == text
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
            assert not [cell for cell in row if cell.lstrip().startswith(tuple("=+-@")) and cell != "-10"]


def with_text(text, value=None):
    task = Task(
        command=text if text.strip() else ("x", text),
        description=text,
        stdin=text,
        cwd=text,
        env={"V": text},
        params={"p": value},
    )
    return {"task": {"=a;-b": task.to_data()}, "project": {"007": {"description": text}}}


def test_the_sample_round_trips():
    assert_round_trips(sample())


@pytest.mark.parametrize("text", AWKWARD)
def test_awkward_text_round_trips_and_yaml_1_1_reads_it_alike(text):
    assert_round_trips(with_text(text))
    assert yaml.safe_load(dump_yaml({text: [text]})) == {text: [text]}


@pytest.mark.slow
@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(texts, values)
def test_any_text_and_parameters_round_trip(text, value):
    assert_round_trips(with_text(text, value))


@pytest.mark.parametrize("format", ["yaml", "json", "csv"])
def test_the_order_of_stored_keys_makes_no_difference(format):
    backwards = json.loads(json.dumps(sample()), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    assert export(backwards, format) == export(sample(), format)


def test_an_export_reads_as_a_person_would_write_it():
    definitions = sample()
    chosen = {"task": {"backup": definitions["task"]["backup"]}, "connection": {"plant": {"url": "sqlite:///p.db"}}}
    assert write_definitions(chosen, "yaml").splitlines() == [
        "connections:",
        "  plant: sqlite:///p.db",
        "",
        "tasks:",
        "  backup:",
        "    description: Sauvegarde de la société",
        "    command: pg_dump shop | gzip > shop.gz",
        "    schedule: 30 2 * * *",
        "    timezone: Europe/Berlin",
        "    env:",
        "      LANG: C.UTF-8",
        "    timeout: 1h",
        "    retries: 3",
        "    notify: ops",
    ]


def test_nothing_round_trips():
    assert_round_trips({})
