import gzip
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from duly.execution.actions.errors import ActionFailed
from tests.integration.execution.actions.copy.test_tables import hours, ids


def load(name, **more):
    return "copy", {"from_file": name, "to": "warehouse", "target": "readings", **more}


def test_a_glob_loads_all_its_files_or_none(act, warehouse, tmp_path):
    (tmp_path / "a.csv").write_text("id,v\n1,a\n")
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"V;ID\nb;2\n"))
    (tmp_path / ".c.csv").write_text("id,v\n3,hidden\n")
    assert act(*load("*.csv*"), "preview")[0] == f"read 2 rows from {tmp_path}/*.csv*"
    assert act(*load("*.csv*")) == {"rows": 2}
    (tmp_path / "d.csv").write_text("id,v\nfour,d\n")
    with pytest.raises(ActionFailed, match=r"d\.csv, row 2: column 'id' cannot hold 'four'"):
        act(*load("*.csv*"))
    with pytest.raises(ActionFailed, match="there is no file"):
        act(*load("*.jsonl"))
    assert warehouse("select * from readings order by id") == [(1, "a"), (2, "b")]


def test_one_files_decimal_mark_is_not_taken_for_anothers(act, warehouse, tmp_path):
    (tmp_path / "a.csv").write_text("id,v\n1,1.250\n2,2.5\n")
    (tmp_path / "b.csv").write_text("id;v\n3;1.250\n4;1.000,5\n")
    with pytest.raises(ActionFailed, match="could be a decimal mark or could group thousands"):
        act(*load("*.csv"))
    for name in "ab":
        act(*load(f"{name}.csv", write="append"))
    assert warehouse.column("select v from readings order by id") == [1.25, 2.5, 1250, 1000.5]


def test_files_that_differ_in_their_columns_need_new_columns(act, warehouse, tmp_path):
    (tmp_path / "a.csv").write_text("id,v\n1,a\n")
    (tmp_path / "b.csv").write_text("id,v,more\n2,b,c\n")
    with pytest.raises(ActionFailed, match=r"a\.csv lacks 'more'"):
        act(*load("*.csv"))
    act(*load("*.csv", new_columns="add"))
    assert warehouse("select * from readings order by id") == [(1, "a", None), (2, "b", "c")]


def test_the_item_is_a_path_and_no_pattern(act, warehouse, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a[1].JSONL").write_text('{"id": 1}\n')
    (tmp_path / "in/a1.JSONL").write_text('{"id": 2}\n')
    act(*load("{item}", write="append"), item="in/a[1].JSONL")
    with pytest.raises(ActionFailed, match="there is no file"):
        act(*load("{item}", write="append"), item="in/*.JSONL")
    assert ids(warehouse) == [1]


@pytest.mark.parametrize("declared", ["timestamp", "text"])
def test_a_window_takes_its_rows_of_a_file(act, warehouse, tmp_path, declared):
    warehouse(f"create table readings (id int, ts {declared})")
    (tmp_path / "a.csv").write_text("id,ts\n8,05.01.2027 09:30\n9,05.01.2027 10:00\n0,\n")
    options = load("a.csv", time_column="ts", csv={"date_format": "%d.%m.%Y"})
    for _ in range(2):
        act(*options, window=hours(8, 9), timezone="Europe/Berlin")
    assert ids(warehouse) == [8]
    assert "has NULL in 'ts'" in act.warnings()[0]


def test_json_keeps_its_digits_and_a_key_of_the_last_line(act, connect, tmp_path):
    warehouse = connect("warehouse", "postgresql")
    last = '{"id": 2, "wei": 1.000000000000000001, "tags": {"a": [1.10]}, "zip": "007"}'
    (tmp_path / "a.jsonl").write_text("\ufeff" + '{"id": 1}\r\n\n' * 3000 + last)
    act(*load("a.jsonl"))
    assert warehouse("select wei, tags, zip from readings where id = 2") == [
        (Decimal("1.000000000000000001"), {"a": [1.1]}, "007")
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"id": 1}\n{"id": 2', r"a\.jsonl:2 is not a JSON object"),
        ("a.jsonl", b'[{"id": 1}]', "each line must hold one object"),
        ("a.jsonl", b'[\n{"id": 1}\n]', "with no array around them"),
        ("a.jsonl", b'{"id": 1, "id": 2}', "the key 'id' twice"),
        ("a.jsonl", b'{"id": ' + b"[" * 100_000, r"a\.jsonl:1 is not a JSON object"),
        ("a.jsonl", b"", "is empty"),
        ("a.parquet", b"PAR1 half", "cannot be read as Parquet"),
        ("a.csv.gz", gzip.compress(b"id,v\n1,a\n")[:-6], "not a complete gzip file"),
        ("a.xlsx", b"PK", "must end in .csv"),
    ],
    ids=range(9),
)
def test_a_broken_file_is_named(act, connect, tmp_path, name, content, message):
    connect("warehouse", "sqlite")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ActionFailed, match=message):
        act(*load("a.*"))


def test_parquet_brings_its_types(act, connect, tmp_path):
    warehouse = connect("warehouse", "postgresql")
    columns = {
        "big": pa.array([2**64 - 1], pa.uint64()),
        "tag": pa.array(["a"]).dictionary_encode(),
        "nested": pa.array([{"a": [1, None], "b": Decimal("1.000000000000000001")}]),
        "ts": pa.array([1_799_136_000_000_001_000], pa.timestamp("ns", "Asia/Tokyo")),
        "nothing": pa.nulls(1),
    }
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    act(*load("a.parquet"))
    assert warehouse("select big, tag, nested::text, ts, nothing from readings") == [
        (2**64 - 1, "a", '{"a": [1, null], "b": 1.000000000000000001}', datetime(2027, 1, 5, 8, 0, 0, 1, UTC), None)
    ]
    parquet.write_table(pa.table({"ts": pa.array([1], pa.timestamp("ns", "UTC"))}), tmp_path / "a.parquet")
    with pytest.raises(ActionFailed, match=r"row 1: column 'ts' cannot hold .* keeps 6 digits of a second"):
        act(*load("a.parquet"))


@pytest.mark.parametrize("arrow", [pa.duration("ns"), pa.time64("ns")])
def test_an_interval_takes_no_nanoseconds_unless_the_loss_is_allowed(act, connect, tmp_path, arrow):
    warehouse = connect("warehouse", "postgresql")
    warehouse("create table readings (a interval)")
    parquet.write_table(pa.table({"a": pa.array([2000, 1900], arrow)}), tmp_path / "a.parquet")
    with pytest.raises(ActionFailed, match=r"row 2: column 'a' cannot hold .* keeps 6 digits of a second"):
        act(*load("a.parquet"))
    act(*load("a.parquet", allow_loss="a"))
    assert warehouse.column("select a::text from readings") == ["00:00:00.000002"] * 2


def test_nested_values_keep_their_nanoseconds(act, connect, tmp_path):
    warehouse = connect("warehouse", "postgresql")
    columns = {
        "a": pa.array([[1, None], None], pa.list_(pa.timestamp("ns"))),
        "b": pa.array([{"t": 1, "d": 1500}, None], pa.struct({"t": pa.time64("ns"), "d": pa.duration("ns")})),
        "c": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.timestamp("ns", "UTC"))),
    }
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    act(*load("a.parquet"))
    stamp = "1970-01-01T00:00:00.000000001"
    assert warehouse("select * from readings") == [
        ([stamp, None], {"t": "00:00:00.000000001", "d": 1.5e-6}, [["k", f"{stamp}+00:00"]]),
        (None, None, []),
    ]


def test_a_nested_value_that_cannot_be_read_names_its_column(act, connect, tmp_path):
    connect("warehouse", "sqlite")
    parquet.write_table(pa.table({"days": pa.array([[2**30]], pa.list_(pa.date32()))}), tmp_path / "a.parquet")
    with pytest.raises(ActionFailed, match=r"column 'days' of .* cannot be read"):
        act(*load("a.parquet"))


def test_json_may_name_the_month(act, connect, tmp_path):
    warehouse = connect("warehouse", "postgresql")
    (tmp_path / "a.jsonl").write_text('{"at": "5 Jan 2027 08:30"}')
    act(*load("a.jsonl"))
    assert warehouse("select * from readings") == [(datetime(2027, 1, 5, 8, 30),)]
