"""CSV as people and their programs save it."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from duly.execution.actions.errors import ActionFailed

CLEAN = "zip,name,amount,day\n01067,Ann,1234.5,2027-01-05\n80331,Zoë,-0.49,2027-11-25\n"
ROWS = [("01067", "Ann", 1234.5, "2027-01-05"), ("80331", "Zoë", -0.49, "2027-11-25")]
GERMAN = "zip;name;amount;day\n01067;Ann;1.234,50;05.01.2027\n80331;Zoë;-0,49;25.11.2027\n"


@pytest.fixture
def load(act, connect, tmp_path):
    def load(content, **options):
        (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        act("copy", {"from_file": "a.csv", "to": "warehouse", "target": "t", "csv": options})
        return load.warehouse("select * from t")

    load.warehouse = connect("warehouse", "sqlite")
    return load


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        (CLEAN.rstrip(), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", "|"), {}),
        ("sep=;\n" + CLEAN.replace(",", ";"), {}),
        ("Sales of 2027\n\n" + CLEAN, {}),
        ("Sales of 2027,,,\n,,,\n" + CLEAN, {}),
        ("Sales,2027\n" + CLEAN, {"skip_rows": 1}),
        ("\n" + CLEAN.replace("\n", "\n\n") + ",,,\n  \n", {}),
        (CLEAN.replace("\n", ",\n"), {}),
        (CLEAN.replace("1234.5", '"1,234.50"'), {}),
        (CLEAN.replace("zip,name", " zip , name"), {}),
        (CLEAN.replace(",", ", "), {}),
        *((CLEAN.replace("-0.49", negative), {}) for negative in ("−0.49", "(0.49)", "0.49-")),
        (GERMAN.replace("-0,49", "0,49-"), {"date_format": "%d.%m.%Y"}),
        (CLEAN.replace("2027-01-05", "5 Jan 2027").replace("2027-11-25", '"November 25, 2027"'), {}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (GERMAN, {"date_format": "%d.%m.%Y"}),
        (GERMAN.replace("1.234,50", "1234,500"), {"date_format": "%d.%m.%Y", "decimal": ","}),
    ],
)
def test_other_ways_to_save_a_file_give_the_same_rows(load, content, options):
    assert load(content, **options) == ROWS
    assert load.warehouse("select zip, name, amount, day from t") == load(content, **options) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GERMAN, r"'05\.01\.2027': day and month are never guessed.*date_format"),
        ("id,day\n1,25/11/2027\n", "day and month are never guessed"),
        ("id;amount\n1;1.234\n", "could be a decimal mark or could group thousands.*decimal"),
        ('id,amount\n1,"1,234"\n', "could be a decimal mark or could group thousands"),
        (CLEAN.encode("cp1252"), "is not UTF-8 text. Give its encoding"),
        (CLEAN.encode("utf-16"), "encoding"),
        (CLEAN.encode("utf-16-le"), "encoding"),
        (CLEAN + "Total,2\n", "row 4: it has 2 cells, and the header has 4"),
        (CLEAN.replace("Zoë", "Smith, Zoë"), "row 3: it has 5 cells"),
        (CLEAN.replace("2027-01-05", '"2027-01-05'), "a quote is never closed"),
        (CLEAN.partition("\n")[2], "seems to have no header"),
        (CLEAN.replace("name", "zip"), "2 columns named 'zip'"),
        (CLEAN.replace("name", ""), "column 2 .* has no name, and holds 'Ann'"),
        ('id, name\n1, "Ann"\n', "no space between a delimiter and a quote"),
        ("id;amount\n1;−1.234\n", "could be a decimal mark or could group thousands"),
        ("−1,Ann\n−2,Bo\n", "seems to have no header"),
        ('a,b\n1,"x\n"\n2,"x"y\n', "row 3: text follows a cell's closing quote"),
        ('a,b\n1,""y\n', "row 2: text follows a cell's closing quote"),
        ('a,"b"c\n1,2\n', "row 1: text follows a cell's closing quote"),
        ("", "it is empty"),
    ],
)
def test_a_file_that_is_ambiguous_or_broken_names_the_cause(load, content, message):
    with pytest.raises(ActionFailed, match=message):
        load(content)
    assert load.warehouse.tables() == []


def test_types_come_from_every_row_and_codes_stay_text(act, connect, tmp_path):
    warehouse = connect("warehouse", "postgresql")
    header = "n,zip,phone,part,price,day,at,ok,long,empty\n"
    row = "1,{},{},{},{},2027-01-05,2027-01-05T08:00:00+01:00,TRUE,12345678901234567890123,\n"
    content = header + row.format(80331, 49, 12, 5) * 9000 + row.format("01067", "+4915112345", "12E3", "19.90")
    (tmp_path / "a.csv").write_text(content)
    assert act("copy", {"from_file": "a.csv", "to": "warehouse", "target": "t"}) == {"rows": 9001}
    assert warehouse("select * from t where zip = '01067'") == [
        (
            *(1, "01067", "+4915112345", "12E3", Decimal("19.90"), date(2027, 1, 5)),
            *(datetime(2027, 1, 5, 7, tzinfo=UTC), True, 12345678901234567890123, None),
        )
    ]


@pytest.mark.parametrize(
    ("declared", "cell", "reason"),
    [
        ("integer", "01067", "a number drops the leading zero"),
        ("integer", "−01067", "a number drops the leading zero"),
        ("bigint", "192.168.100.200", "it may be an IP address"),
        ("interval", "00:00:00.0000015", "keeps 6 digits of a second"),
        ("interval", "1.5e-6", "keeps 6 digits of a second"),
        ("interval", "PT0.0000015S", "keeps 6 digits of a second"),
        ("integer", "n/a", "it is not a number"),
        ("numeric(5,2)", "0.001", "would round it"),
        ("date", "01/02/2027", "day and month are never guessed"),
        ("date", "46392", "a spreadsheet's count of days"),
        ("date", "today", "not an ISO 8601 date"),
        ("date", "2027-02-29", "there is no such day"),
    ],
)
def test_a_cell_that_does_not_fit_is_named_with_its_row(act, connect, tmp_path, declared, cell, reason):
    warehouse = connect("warehouse", "postgresql")
    warehouse(f"create table t (id int, v {declared})", "insert into t values (0, null)")
    (tmp_path / "a.csv").write_text(f'ID,V\n1,""\n\n2,{cell}\n')
    with pytest.raises(ActionFailed, match=f"a.csv, row 4: column 'v' cannot hold '{cell}': .*{reason}"):
        act("copy", {"from_file": "a.csv", "to": "warehouse", "target": "t"})
    assert warehouse("select * from t") == [(0, None)]


def test_quoted_lines_and_lone_quotes_pass_the_ends_of_chunks(load):
    texts = ['a\n"b",\r\nc', "x" * 300_000 + "\n" * 2000, "", None] * 3
    cells = ["" if text is None else '"' + text.replace('"', '""') + '"' for text in texts]
    assert load("id,v\n" + "".join(f'1,{cell}\n2,5" disk\n' for cell in cells)) == [
        row for text in texts for row in ((1, text), (2, '5" disk'))
    ]


def test_a_column_that_one_cell_makes_text_is_warned_of(act, load):
    assert load("id,zip\n1,80331\n2,01067\n3,10115\nTotal,\n")[0] == ("1", "80331")
    [warning] = act.warnings()
    assert warning.startswith("Column 'id' ")
    assert warning.endswith("is kept as text, since it holds 'Total'")


def test_a_file_of_one_column_is_not_split(load):
    assert load("name\nAnn; Bo\nCy\nDi\n") == [("Ann; Bo",), ("Cy",), ("Di",)]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize(
    "cells",
    [
        ["192.168.100.200", "10.100.200.100"],
        ["192.168.100.200", "0"],
        ["192.168.100.200", "10.0.0.1"],
        ["555 123 456", "555123457"],
        ["1.234 567"],
        ["1001/2/3"],
        ["−007"],
        ["(12)", "10-"],
    ],
)
def test_addresses_and_codes_that_look_grouped_stay_text(load, cells, delimiter, options):
    assert load(f"a{delimiter}b\n" + "".join(f"1{delimiter}{cell}\n" for cell in cells), **options) == [
        (1, cell) for cell in cells
    ]


def test_groups_are_thousands_where_the_column_or_the_task_shows_an_amount(act, load):
    assert load("a;b;c;d\n1.100.200.100;1 234 567;1.234.567;1.200.300\n2.000,5;12;523;1.200.301\n") == [
        (1100200100, 1234567, 1234567, "1.200.300"),
        (2000.5, 12, 523, "1.200.301"),
    ]
    [warning] = act.warnings()
    assert "since '1.200.300' may be an address or a code" in warning
    load.warehouse("drop table t")
    assert load("a;b\n1;1.200.300\n", decimal=",") == [(1, 1200300)]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("5 Jan 2027 06:30", "2027-01-05 06:30:00"),
        ("05-SEP-2027 06:30:01.25", "2027-09-05 06:30:01.25"),
        ("September 5, 2027 12:05 AM", "2027-09-05 00:05:00"),
        ("Sept 5, 2027, 12:05:09 pm", "2027-09-05 12:05:09"),
        ("5 May 2027 1:05 PM +0200", "2027-05-05 13:05:00+02:00"),
        ("30 Feb 2027 06:30", "30 Feb 2027 06:30"),
        ("5 Jan 2027 13:05 PM", "5 Jan 2027 13:05 PM"),
    ],
)
def test_a_time_may_follow_a_named_month(load, cell, expected):
    assert load(f'id,at\n1,"{cell}"\n') == [(1, expected)]


@pytest.mark.parametrize("date_format", ["%d.%m.%Y", "%d.%m.%Y %H:%M"])
def test_a_format_may_name_the_time_or_leave_it_out(load, date_format):
    assert load("id,at\n1,05.01.2027 06:30\n", date_format=date_format) == [(1, "2027-01-05 06:30:00")]


def test_the_minus_of_typography_counts_as_a_hyphen_does(load):
    assert load("a;b\n−1.234,5;−1,5e−3\n") == [(-1234.5, -0.0015)]
