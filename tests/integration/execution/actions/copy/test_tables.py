from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from duly.execution.actions.copy.source import Source
from duly.execution.actions.copy.timestamps import Bounds
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import connections
from duly.model.actions.copy import CopySpec
from tests.support.actions import Runner

COPY = {"from": "plant", "to": "warehouse", "source": "readings", "time_column": "ts"}


def hours(start, end):
    return f"2027-01-05T{start:02}:00Z", f"2027-01-05T{end:02}:00Z"


def fill(database, *rows, ts="timestamp"):
    rows = rows or [f"{hour}, '2027-01-05 {hour:02}:00:00', 'v{hour}'" for hour in range(8, 13)]
    values = ", ".join(f"({row})" for row in rows)
    database(f"create table readings (id integer, ts {ts}, value text)", f"insert into readings values {values}")


def ids(database):
    return database.column("select id from readings order by id")


def test_retries_and_rewinds_leave_the_target_equal_to_the_source(act, plant, warehouse):
    fill(plant)
    assert act("copy", COPY, window=hours(8, 10)) == {"rows": 2}
    assert (act.totals["rows_read"], act.totals["rows_written"]) == (2, 2)
    assert act.totals["read_time"] > 0 < act.totals["write_time"]
    assert ids(warehouse) == [8, 9]
    plant("delete from readings where id = 9")
    for window in hours(10, 12), hours(10, 12), hours(9, 11), hours(11, 13):
        act("copy", COPY, window=window)
    everything = "select id, cast(ts as text), value from readings order by id"
    assert warehouse(everything) == plant(everything)


def test_a_late_row_is_picked_up_by_a_window_that_looks_back(act, plant, warehouse):
    fill(plant, "1, '2027-01-05 02:29:00', ''")
    act("copy", COPY, window=("2027-01-05T02:00Z", "2027-01-05T02:30Z"))
    plant("insert into readings values (2, '2027-01-05 02:29:59', '')")
    act("copy", COPY, window=("2027-01-05T02:25Z", "2027-01-05T03:00Z"))
    assert ids(warehouse) == [1, 2]


def test_a_value_that_does_not_fit_names_its_column_and_the_old_rows_stay(act, plant, warehouse):
    fill(plant, "1, '2027-01-05 08:00:00', '7'", "2, '2027-01-05 08:30:00', 'seven'")
    warehouse("create table readings (id integer, ts timestamp, value integer)")
    warehouse("insert into readings values (99, '2027-01-05 08:10:00', 1)")
    with pytest.raises(ActionFailed, match=r"column '?value.*seven"):
        act("copy", COPY, window=hours(8, 9))
    assert ids(warehouse) == [99]


@pytest.mark.slow
def test_a_nul_character_names_its_column(act, connect):
    fill(connect("plant", "sqlite"), "1, '2027-01-05 08:00:00', 'a' || char(0)")
    warehouse = connect("warehouse", "postgresql")
    with pytest.raises(ActionFailed, match="column 'value' cannot hold a NUL"):
        act("copy", COPY, window=hours(8, 9))
    assert warehouse.tables() == []


def test_only_the_first_run_warns_of_rows_without_a_time(act, plant, connect):
    connect("warehouse", "sqlite")
    fill(plant, "1, null, ''", "2, null, ''", "3, '2027-01-05 08:00:00', ''")
    act.previous_result = act("copy", COPY, window=hours(8, 9))
    act("copy", COPY, window=hours(9, 10))
    [warning] = act.warnings()
    assert warning.startswith("2 rows of plant.readings have NULL in 'ts'")


@pytest.mark.parametrize("declared", ["text", "datetime", ""])
def test_sqlite_times_compare_rightly_in_any_spelling(act, connect, warehouse, declared):
    inside = ["2027-01-05 10:00", "2027-01-05T10:00:00.000", "2027-01-05T10:59:59.999999", "2027-01-05t09:30:00z"]
    inside += ["2027-01-04T23:30:00-10:00", "2027-01-05 09:00:00 UTC", "2027-01-05 23:10:00 +1400"]
    outside = ["2027-01-05T09:59:59.9", "2027-01-05 11:00:00", "2027-01-05T10:00:00Z", "2027-01-05", "soon"]
    fill(connect("plant", "sqlite"), *(f"{n}, '{ts}', ''" for n, ts in enumerate(inside + outside)), ts=declared)
    for _ in range(2):
        act("copy", COPY, window=hours(9, 10), timezone="Europe/Berlin")
    assert ids(warehouse) == list(range(len(inside)))
    assert "1 row of plant.readings has something other than a time" in act.warnings()[0]


def test_times_that_cannot_be_read_fail_the_run(act, connect):
    fill(connect("plant", "sqlite"), "1, '05.01.2027 08:00', ''")
    connect("warehouse", "sqlite")
    with pytest.raises(ActionFailed, match=r"column 'ts' .* holds '05.01.2027 08:00'. Times must be ISO 8601"):
        act("copy", COPY, window=hours(8, 9))


def test_seconds_since_1970_serve_as_times(act, plant, warehouse):
    eight = int(datetime.fromisoformat("2027-01-05T08:00Z").timestamp())
    fill(plant, *(f"{n}, {eight + n}, ''" for n in (-1, 0, 3599, 3600)), ts="bigint")
    for _ in range(2):
        act("copy", COPY, window=hours(8, 9))
    assert ids(warehouse) == [0, 3599]


def test_a_sqlite_window_uses_the_index(act, connect):
    plant = connect("plant", "sqlite")
    fill(plant)
    plant("create index by_time on readings (ts)")
    ctx = act.context(window=hours(8, 9))
    with connections.reading(connections.resolve_url("plant", ctx), ctx) as reader:
        query = Source(reader, CopySpec.model_validate(COPY), ctx).select(Bounds.of(*ctx.window, ctx.timezone))
        text = query.compile(reader, compile_kwargs={"literal_binds": True})
        plan = str(reader.exec_driver_sql(f"explain query plan {text}").all())
    assert "USING INDEX by_time" in plan
    assert "SCAN" not in plan


@pytest.mark.slow
@pytest.mark.parametrize("change", ["2026-10-25T01:00Z", "2026-03-29T01:00Z"])
@pytest.mark.parametrize(
    ("source", "target"),
    [("sqlite", "sqlite"), ("sqlite", "timestamptz"), ("timestamp", "timestamp"), ("timestamptz", "timestamp")],
)
def test_windows_tile_across_a_clock_change_while_rows_arrive(act, connect, change, source, target):
    plant, warehouse = (
        connect(name, kind if kind == "sqlite" else "postgresql")
        for name, kind in (("plant", source), ("warehouse", target))
    )
    plant(f"create table readings (id integer, ts {source})")
    warehouse(f"create table readings (id integer, ts {target})")
    edges = [datetime.fromisoformat(change) + timedelta(minutes=minutes) for minutes in range(-100, 101, 40)]
    expected, read = [], 0
    if "03-29" in change and source != "timestamptz":
        plant("insert into readings values (-1, '2026-03-29 02:30:00')")  # a time that no clock showed
        expected.append(-1)
    for number, (start, end) in enumerate(pairwise(edges)):
        local = (start + timedelta(minutes=5)).astimezone(ZoneInfo("Europe/Berlin"))
        stamp = local if source == "timestamptz" else local.replace(tzinfo=None)
        plant(f"insert into readings values ({number}, '{stamp}')")
        expected.append(number)
        read += act("copy", COPY, window=(start.isoformat(), end.isoformat()), timezone="Europe/Berlin")["rows"]
    assert ids(warehouse) == expected
    assert read == len(expected)


def test_upsert_keeps_the_last_row_of_each_key(act, plant, warehouse):
    fill(plant, "1, null, 'a'", "2, null, 'b'")
    upsert = {**COPY, "time_column": None, "write": "upsert", "key": "ID"}
    act("copy", upsert)
    plant("delete from readings where id = 1", "insert into readings values (2, null, 'c'), (3, null, 'd')")
    act("copy", upsert)
    assert warehouse("select id, value from readings order by id") == [(1, "a"), (2, "c"), (3, "d")]
    plant("insert into readings values (null, null, 'e')")
    with pytest.raises(ActionFailed, match=r"column ['\"]id['\"]"):
        act("copy", upsert)


def test_a_query_is_bound_and_append_adds(act, plant, warehouse):
    fill(plant)
    query = "select id, ts, '5% :a' || :tag as tag from readings where id > :least -- the rest"
    options = {**COPY, "source": None, "query": query, "target": "readings", "write": "append"}
    for _ in range(2):
        act("copy", options, window=hours(8, 10), params={"least": 8, "tag": "'); --%s"})
    assert warehouse("select id, tag from readings") == [(9, "5% :a'); --%s")] * 2


@pytest.mark.parametrize("more", [{}, {"write": "upsert", "key": "order"}])
def test_odd_names_and_values_arrive_unchanged(act, plant, warehouse, more):
    columns = '"order", "a ""b"" 5%", ":At (x)"'
    plant('create table "My; table" ("order" integer, "a ""b"" 5%" text, ":At (x)" timestamp)')
    plant(
        """insert into "My; table" values (1, 'a\tb\n\\N é', '2027-01-05 08:00:00'), (2, null, '2027-01-05 08:00:01')"""
    )
    options = {**COPY, "source": "my; TABLE", "target": 'drop "it" 5%', "time_column": ":at (x)", **more}
    for _ in range(2):
        act("copy", options, window=hours(8, 9))
    rows = warehouse(f'select {columns} from "drop ""it"" 5%" order by 1')
    assert [row[:2] for row in rows] == [(1, "a\tb\n\\N é"), (2, None)]


def test_postgres_types_are_kept_or_become_text(act, connect, warehouse):
    plant = connect("plant", "postgresql")
    plant(
        "create schema s; create type mood as enum ('ok')",
        "create table s.t as select 1.50::numeric(5,2) a, '{\"k\": [1]}'::jsonb b, array[1,2] c, 'ok'::mood d,"
        " '\\x00ff'::bytea e, true f, date '2027-01-05' g, 0.1::float8 h, 9007199254740993 i",
    )
    act("copy", {"from": "plant", "to": "warehouse", "source": "s.t", "target": "t"})
    in_sqlite = [(1.5, '{"k": [1]}', "[1, 2]", "ok", b"\0\xff", 1, "2027-01-05", 0.1, 9007199254740993)]
    assert warehouse("select * from t") == (plant("select * from s.t") if warehouse.is_postgres else in_sqlite)


def test_sqlite_types_become_those_of_postgres(act, connect):
    plant, warehouse = connect("plant", "sqlite"), connect("warehouse", "postgresql")
    plant("create table t (a uuid, b boolean, c varchar(1), d date, e blob, f decimal(3,1), g int)")
    plant("insert into t values ('ab-cd', 1, 'long', '2027-01-05', x'00ff', 2.5, 1 << 40)")
    act("copy", {"from": "plant", "to": "warehouse", "source": "t"})
    assert warehouse("select * from t") == [("ab-cd", True, "long", date(2027, 1, 5), b"\0\xff", 2.5, 2**40)]


def test_a_table_is_not_created_from_guessed_types(act, connect):
    plant, warehouse = connect("plant", "sqlite"), connect("warehouse", "postgresql")
    plant("create table t (a)")
    options = {"from": "plant", "to": "warehouse", "source": "t"}
    act("copy", options)
    assert warehouse.tables() == []
    plant("insert into t values (1), (1.5)")
    act("copy", options)
    assert warehouse("select a from t") == [(1.0,), (1.5,)]


def test_a_query_on_the_target_itself_is_read_before_the_replace(act, plant):
    fill(plant)
    act("copy", {"from": "plant", "to": "plant", "query": "select * from readings where id < 10", "target": "readings"})
    assert ids(plant) == [8, 9]


def test_items_replace_only_their_own_rows(act, plant, warehouse):
    fill(plant)
    options = {**COPY, "source": "select * from readings where value = :item", "target": "readings"}
    with pytest.raises(ActionFailed, match="each item would replace the others' rows"):
        act("copy", options, window=hours(8, 12), item="v8")
    for item in "v8", "v9", "v8":
        act("copy", {**options, "item_column": "value"}, window=hours(8, 12), item=item)
    assert ids(warehouse) == [8, 9]


def test_copies_of_one_window_at_the_same_time_double_nothing(act, plant, warehouse, tmp_path):
    fill(plant)
    options = {**COPY, "from": plant.url, "to": warehouse.url}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Runner(tmp_path)("copy", options, window=hours(8, 10)), range(4)))
    assert ids(warehouse) == [8, 9]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": "reading"}, "no table plant.reading. Did you mean 'readings'"),
        ({"time_column": "tss"}, "no column 'tss'. Did you mean 'ts'"),
        ({"target": "narrow"}, "warehouse.narrow has no column 'value'"),
        ({"from": "sqlite:///absent.db"}, "no SQLite database at"),
        ({"source": "select nothing from readings", "target": "t"}, "plant: .*nothing"),
    ],
)
def test_a_wrong_name_is_explained(act, plant, connect, change, message):
    fill(plant)
    connect("warehouse", "sqlite")("create table narrow (id integer, ts text)")
    with pytest.raises(ActionFailed, match=message):
        act("copy", {**COPY, **change}, window=hours(8, 9))


def test_a_preview_counts_and_changes_nothing(act, plant, warehouse, tmp_path):
    fill(plant)
    preview = act("copy", COPY, "preview", window=hours(8, 10))
    assert preview == ["read 2 rows from plant.readings", "create warehouse.readings"]
    assert not (tmp_path / "warehouse.db").exists()
    act("copy", COPY, window=hours(8, 9))
    assert act("copy", COPY, "preview", window=hours(8, 10))[1] == "replace 1 row in warehouse.readings"
    assert ids(warehouse) == [8]
