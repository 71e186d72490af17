import csv
import io
from datetime import UTC, datetime

import pytest

from duly.formats.spreadsheet import read_tasks_csv, write_rows_csv
from tests.support.bundles import SAMPLES, data_of, faults, tasks_of

CLEAN = (SAMPLES / "tasks.csv").read_text()
ROWS = list(csv.reader(io.StringIO(CLEAN)))


def read(text):
    return read_tasks_csv(text.encode(), label="tasks.csv")


def saved(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def test_a_typed_table_gives_tasks():
    bundle = read(CLEAN)
    tasks = tasks_of(bundle)
    assert bundle.sources[0].key == "import"
    assert tasks["poll"] == {
        "command": "./poll.sh --all",
        "description": "Fetch orders, then prices",
        "schedule": {"every": "10s", "start": "2027-02-13", "paused": True},
        "timeout": "1m30s",
        "retries": {},
    }
    assert tasks["clean"]["command"] == "[ -d tmp ] && rm -r tmp"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + saved(ROWS),
        saved(ROWS, delimiter=";"),
        saved(ROWS, delimiter="\t", lineterminator="\r"),
        "sep=;\n" + saved(ROWS, delimiter=";", quoting=csv.QUOTE_ALL),
        saved([["Our jobs, by name"], ["Name", "Operations"], [], *ROWS], delimiter=";"),
        saved([[f" {title.upper()} " for title in ROWS[0]], *ROWS[1:]]),
        saved([ROWS[0], [""] * 8, *ROWS[1:3], [], ROWS[0], *ROWS[3:], [" "]]),
        saved([["", *row[::-1], ""] for row in ROWS]),
        saved([[f" {cell}\xa0" for cell in row] for row in ROWS]),
        CLEAN.replace("TRUE", "yes").replace("FALSE", "False"),
    ],
)
def test_what_a_spreadsheet_saves_gives_the_same_tasks(text):
    assert tasks_of(read(text)) == tasks_of(read(CLEAN))


def test_a_column_of_notes_is_left_out_with_a_warning():
    bundle = read("name,command,Remarks\na,x,ask first\n")
    assert tasks_of(bundle) == {"a": {"command": "x"}}
    assert list(map(str, bundle.warnings)) == [
        "tasks.csv:1: the column 'Remarks' is not a key of tasks, and is left out"
    ]


def test_cells_take_lists_and_json():
    text = 'Task;Command;Locks;Env;Paused;More\na;["ls", "-l"];db, disk;{"V": 1.10};no;{"priority": 2}\n'
    assert tasks_of(read(text))["a"] == {
        "command": ["ls", "-l"],
        "locks": [{"name": "db"}, {"name": "disk"}],
        "env": {"V": "1.10"},
        "priority": 2,
    }


def test_every_bad_row_is_named_by_its_line():
    text = 'Jobs\nname,command,priority,shedule\na,"two\nlines",high\n,x\nb,x,1.000\nc,x\nc,y\nd,x,1,0 6,18 * * *\n'
    assert faults(read(text)) == [
        "tasks.csv:2: unknown column 'shedule'. Did you mean 'schedule'?",
        "tasks.csv:3: tasks.a.priority: must be a whole number, not 'high'",
        "tasks.csv:5: this row has no name. Give it one, or remove the row",
        "tasks.csv:6: '1.000' in the column 'priority' may be a fraction or thousands. Write it with digits alone",
        "tasks.csv:8: 'c' is also defined on line 7. Keep one, or rename the other",
        "tasks.csv:9: the cell '18 * * *' is in no named column. "
        "If a cell before it holds the separator, quote that one",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,echo\n", "no row is a header"),
        ('name,command\na,"open\nb,x\n', "tasks.csv:2: a cell that starts with a quote"),
        ('name,command\na,"/my programs/run" now\n', "tasks.csv:2: a cell that starts with a quote"),
        ("name,command,Command\n", "given twice"),
        ("name,command,env\na,x,{V: 1}\n", "read as JSON"),
    ],
)
def test_an_unreadable_table_names_the_cause(text, cause):
    (fault,) = faults(read(text))
    assert cause in fault


def test_rows_open_as_utf_8_and_hold_no_formula():
    rows = [["=1+1", -9, None], [" @x", True, datetime(2027, 1, 5, tzinfo=UTC)], {"task": "é;=2", "at": ["a;+b"]}]
    assert write_rows_csv(["task", "exit", "at"], rows).split("\r\n") == [
        "\ufefftask,exit,at",
        "'=1+1,-9,",
        "' @x,TRUE,2027-01-05T00:00:00+00:00",
        'é;\'=2,,"[""a\\u003b+b""]"',
        "",
    ]


@pytest.mark.parametrize(
    ("cell", "start"),
    [
        *((cell, "2027-03-14") for cell in ("14 Mar 2027", "14.03.2027", "3/14/2027", "14/3/2027", "14. 3. 2027")),
        *((cell, "2027-03-14") for cell in ("14-Mar-27", "14MAR2027", "3/14/27", "Mar. 14 2027", "2027-Mar-14")),
        *((cell, "2027-03-14") for cell in ("Sunday, March 14, 2027", "14th of March 2027", "Sun 14. March 2027")),
        ("04/04/2027", "2027-04-04"),
        ("4 Sept 2027", "2027-09-04"),
        ("Thu 03/04/2027", "2027-03-04"),
        ("1/31/99", "1999-01-31"),
        ("14.03.2027 06:30", "2027-03-14 06:30"),
        ("3/14/2027 6:30:00 PM", "2027-03-14 6:30:00 pm"),
        ("March 14, 2027 at 06:30 +01:00", "2027-03-14 06:30 +01:00"),
    ],
)
def test_a_date_with_one_reading_is_stored_with_the_year_first(cell, start):
    bundle = read_tasks_csv(f'name,command,schedule,start\na,x,@daily,"{cell}"'.encode(), label="t.csv")
    assert tasks_of(bundle)["a"]["schedule"]["start"] == start


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("03/04/2027", "2027-04-03 or 2027-03-04"),
        ("3.4.2027 06:30", "2027-04-03 or 2027-03-04"),
        ("14/03/27", "2027-03-14 or 2014-03-27"),
        ("31 Feb 2027", "no such day"),
        ("13/14/2027", "no such day"),
        ("Monday, 14 March 2027", "is a Sunday"),
        ("14 Mar", "not a date"),
        ("March 2027", "not a date"),
        ("46460", "not a date"),
    ],
)
def test_a_date_with_two_readings_or_none_is_refused(cell, cause):
    (fault,) = faults(read_tasks_csv(f'name,command,schedule,end\na,x,@daily,"{cell}"'.encode(), label="t.csv"))
    assert fault.startswith("t.csv:2: tasks.a.schedule.end: ")
    assert cause in fault


def test_the_dates_of_a_calendar_may_hold_commas():
    table = 'name|kind|more\nc|calendar|{"closed": "Sunday, March 14, 2027, 15.03.2027,2027-03-16; Mar 17,2027"}'
    closed = data_of(read_tasks_csv(table.encode(), label="t.csv"))["calendar"]["c"]["closed"]
    assert closed == ["2027-03-14", "2027-03-15", "2027-03-16", "2027-03-17"]
