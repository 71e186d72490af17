import csv
from concurrent.futures import ThreadPoolExecutor

import pytest

from duly.execution.actions.errors import ActionFailed
from tests.integration.execution.actions.copy.test_tables import hours
from tests.support.command_line import Duly
from tests.support.waiting import wait_for

COPY = {"from": "plant", "to": "warehouse", "source": "t", "cursor": "id"}
KINDS = ["sqlite", "postgresql", "mariadb"]


def ids(database):
    return database.column("select id from t order by id")


@pytest.mark.parametrize("target", KINDS)
@pytest.mark.parametrize("source", KINDS)
def test_each_run_reads_what_is_new_and_a_rewind_doubles_nothing(act, connect, source, target):
    plant, warehouse = connect("plant", source), connect("warehouse", target)
    plant("create table t (id bigint, v text)")
    assert act("copy", COPY) == {"rows": 0}
    plant(f"insert into t values (-1, 'a'), (9, 'b'), ({2**53}, 'c')")
    assert [act("copy", COPY)["rows"] for _ in range(2)] == [3, 0]
    plant(f"insert into t values ({2**53 + 1}, 'd')")
    assert act("copy", COPY, "preview")[0] == "read 1 row from plant.t"
    assert act("copy", COPY) == {"rows": 1}
    act.positions["id"] = "0"
    assert act("copy", COPY) == {"rows": 3}
    assert ids(warehouse) == ids(plant)
    assert act.warnings() == []


@pytest.mark.parametrize("target", KINDS)
@pytest.mark.parametrize(
    ("source", "declared"),
    [
        *(("sqlite", "datetime"), ("postgresql", "timestamp"), ("postgresql", "timestamptz")),
        *(("mariadb", "datetime(6)"), ("mariadb", "timestamp(6) null")),
    ],
)
def test_a_time_serves_as_cursor_and_a_late_row_with_the_same_time_is_read(act, connect, source, declared, target):
    plant, warehouse = connect("plant", source), connect("warehouse", target)
    plant(f"create table t (id int, ts {declared})")
    for number, stamp in enumerate(["08:00:00", "08:00:00.000001", "08:00:00.000001", "09:00:00"]):
        plant(f"insert into t values ({number}, '2027-01-05 {stamp}')")
        act("copy", {**COPY, "cursor": "ts"}, timezone="Europe/Berlin")
        assert ids(warehouse) == ids(plant)
    assert act("copy", {**COPY, "cursor": "ts"}, timezone="Europe/Berlin") == {"rows": 0}


def test_append_fails_rather_than_pass_a_late_row_with_the_same_value(act, plant, warehouse):
    plant("create table t (id int)", "insert into t values (1)")
    act("copy", {**COPY, "write": "append"})
    plant("insert into t values (1), (2)")
    with pytest.raises(ActionFailed, match=r"more rows with 'id' = 1 .* Use 'write: replace' or 'upsert'"):
        act("copy", {**COPY, "write": "append"})
    act("copy", COPY)
    assert ids(warehouse) == [1, 1, 2]


@pytest.mark.parametrize("kind", ["postgresql", "mariadb"])
def test_a_row_that_commits_after_a_later_one_is_waited_for(act, connect, kind):
    plant, warehouse = connect("plant", kind), connect("warehouse", "sqlite")
    plant("create table t (id serial, v int)")
    with ThreadPoolExecutor() as pool, plant.engine.connect() as slow:
        slow.exec_driver_sql("insert into t (v) values (1)")
        plant("insert into t (v) values (2)")
        copying = pool.submit(act, "copy", COPY)
        wait_for(lambda: copying.done() or any("Waiting for open transactions" in text for _, text in act.lines))
        slow.commit()
        assert copying.result() == {"rows": 2}
    assert ids(warehouse) == [1, 2]


def test_rows_that_the_cursor_cannot_reach_are_warned_of(act, plant, connect):
    connect("warehouse", "sqlite")
    plant("create table t (id int)", "insert into t values (null), (50)")
    act.previous_result = act("copy", COPY)
    plant("delete from t", "insert into t values (1)")
    act("copy", COPY)
    nulls, behind = act.warnings()
    assert nulls.startswith("1 row of plant.t has NULL in 'id'")
    assert behind.startswith("The position 50 is beyond every 'id' of plant.t")


def test_a_file_gains_the_new_rows_and_a_rewind_doubles_nothing(act, plant, tmp_path):
    options = {"from": "plant", "source": "t", "cursor": "id", "file": "a.csv"}
    plant("create table t (id int)")
    for number in 9, 10, 11:
        plant(f"insert into t values ({number})")
        act("copy", options)
    act.positions["id"] = "9"
    assert [act("copy", options)["rows"] for _ in range(2)] == [2, 0]
    with (tmp_path / "a.csv").open() as lines:
        assert [row["id"] for row in csv.DictReader(lines)] == ["9", "10", "11"]
    assert act.warnings() == []
    plant("insert into t values (12), (12)")
    act("copy", options)
    assert "Several rows have 'id' = 12" in act.warnings()[0]


def test_text_is_followed_in_the_sources_order_but_never_replaced_by_it(act, plant, warehouse):
    plant("create table t (id text)", "insert into t values ('a1')")
    with pytest.raises(ActionFailed, match="the cursor 'id' is text"):
        act("copy", COPY)
    for _ in range(2):
        act("copy", {**COPY, "write": "append"})
        plant("insert into t values ('b1')")
    assert ids(warehouse) == ["a1", "b1"]


@pytest.mark.slow
def test_the_position_commits_with_the_run_and_is_shown_and_rewound(connect, tmp_path):
    duly, plant, warehouse = Duly(tmp_path), connect("plant", "sqlite"), connect("warehouse", "sqlite")
    plant("create table t (id integer, ts datetime)")
    plant("insert into t values (1, '2020-01-05 08:00:00'), (2, '2020-01-06 08:00:00')")
    warehouse("create table t (id integer check (id < 3), ts datetime)")
    by_time = {**COPY, "cursor": "ts", "target": "u"}
    duly.save({"connections": {"plant": plant.url, "warehouse": warehouse.url}}, a={"copy": COPY}, b={"copy": by_time})
    assert "will read from the start" in duly("watermark", "a").output
    assert [duly.json("run", "a", "--wait")["rows_written"] for _ in range(2)] == [2, 0]
    plant("insert into t values (3, null)")
    duly("run", "a", "--wait", status=1)
    assert duly.json("watermark", "a")["positions"] == {"id": 2}
    plant("delete from t where id = 3")
    duly("watermark", "a", "--set", "1")
    assert duly.json("run", "a", "--wait")["rows_written"] == 1
    assert ids(warehouse) == [1, 2]
    duly("run", "b", "--wait")
    assert "--skip-data" in duly("watermark", "b", "--set", "*-1d", status=1).output
    duly("watermark", "b", "--set", "2020-01-06")
    assert duly.json("run", "b", "--wait")["rows_written"] == 1


@pytest.fixture
def copied(act, connect):
    """A task that has copied the ids 1 and 500, and a second source with the ids 1, 2 and 501."""
    plant, warehouse = connect("plant", "sqlite"), connect("warehouse", "sqlite")
    plant("create table t (id int)", "insert into t values (1), (500)")
    plant("create table u (id int)", "insert into u values (1), (2), (501)")
    act("copy", COPY)
    return warehouse


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"source": "u", "target": "new"}, [1, 2, 501]),
        ({"target": "new"}, [1, 500]),
        ({"source": "u", "target": "t", "write": "upsert", "key": "id"}, [1, 2, 500, 501]),
    ],
)
def test_an_edited_task_reads_from_the_start_where_that_harms_nothing(act, copied, edit, expected):
    assert act("copy", COPY | edit, "preview")[0].startswith(("read 2 rows", "read 3 rows"))
    act.lines.clear()
    act("copy", COPY | edit)
    assert copied.column(f"select id from {edit['target']} order by id") == expected
    assert act("copy", COPY | edit) == {"rows": 0}
    [warning] = act.warnings()
    assert warning.startswith("Reading from the start, as the ")


def test_a_dropped_target_is_filled_again_and_an_emptied_one_is_warned_of(act, copied):
    copied("drop table t")
    act("copy", COPY)
    assert ids(copied) == [1, 500]
    copied("delete from t")
    assert act("copy", COPY) == {"rows": 0}
    assert act.warnings()[1].startswith("The target holds none of the rows up to id = 500")


def test_a_target_that_is_new_for_each_run_keeps_the_position(act, connect, plant):
    connect("warehouse", "sqlite")
    plant("create table t (id int)", "insert into t values (1)")
    assert [act("copy", {**COPY, "target": "t{run_id}"}, run_id=run)["rows"] for run in (1, 2)] == [1, 0]


def test_a_file_that_was_taken_away_is_not_filled_again_but_another_file_is(act, plant, tmp_path):
    options = {"from": "plant", "source": "t", "cursor": "id", "file": "a.csv"}
    plant("create table t (id int)", "insert into t values (1)")
    act("copy", options)
    (tmp_path / "a.csv").unlink()
    assert act("copy", options)["rows"] == 0
    assert act("copy", {**options, "file": "b.csv"})["rows"] == 1


def test_another_value_in_the_query_does_not_go_on_from_the_position(act, plant, warehouse):
    plant("create table t (id int, region text)", "insert into t values (1, 's'), (2, 'n')")
    options = {**COPY, "source": "select * from t where region = :region", "target": "t"}
    act("copy", options, params={"region": "n", "unused": 1})
    assert act("copy", options, params={"region": "n", "unused": 2}) == {"rows": 0}
    with pytest.raises(ActionFailed, match="a parameter of the query has changed since the rows up to id = 2"):
        act("copy", options, params={"region": "s"})
    act("copy", {**options, "source": options["source"] + " or id = 1"}, params={"region": "n"})
    assert act.warnings()[0].startswith("Continuing, although the query has changed")
    apart = {**options, "target": "t_{region}"}
    assert [act("copy", apart, params={"region": region})["rows"] for region in "nsns"] == [1, 1, 0, 0]


def test_a_table_that_is_created_after_the_first_window_is_warned_of(act, plant, connect):
    connect("warehouse", "sqlite")
    plant("create table t (ts timestamp)", "insert into t values ('2027-01-05 08:00:00')")
    options = {**COPY, "cursor": None, "time_column": "ts"}
    act.previous_result = act("copy", options, window=hours(8, 9))
    act("copy", {**options, "target": "new"}, window=hours(9, 10))
    [warning] = act.warnings()
    assert warning.startswith("The new table lacks the earlier windows")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", ["insert into t values ('7')", "update t set id = '10' where id = '8'"])
def test_text_that_sorts_below_the_position_is_noticed(act, connect, kind, change):
    plant, warehouse = connect("plant", kind), connect("warehouse", "sqlite")
    plant("create table t (id varchar(9))", "insert into t values ('8'), ('9')")
    act("copy", {**COPY, "write": "append"})
    plant(change)
    with pytest.raises(ActionFailed, match="has new rows whose 'id' sorts below the position '9'"):
        act("copy", {**COPY, "write": "append"})
    assert act("copy", {**COPY, "write": "upsert", "key": "id"})["rows"] == len(ids(plant))
    assert set(ids(warehouse)) >= set(ids(plant))
    assert act("copy", {**COPY, "write": "upsert", "key": "id"}) == {"rows": 0}


@pytest.mark.slow
def test_another_source_for_a_filled_target_waits_until_a_person_moves_the_position(connect, tmp_path):
    duly, plant, warehouse = Duly(tmp_path), connect("plant", "sqlite"), connect("warehouse", "sqlite")
    plant("create table t as select 500 id", "create table u as select 2 id union select 501")
    connections = {"connections": {"plant": plant.url, "warehouse": warehouse.url}}
    duly.save(connections, a={"copy": COPY})
    duly("run", "a", "--wait")
    duly.save(connections, a={"copy": {**COPY, "source": "u", "target": "t"}})
    said = " ".join(duly("run", "a", "--wait", status=1).output.split())
    assert "To continue from there, run `duly watermark a --position id --set=500`" in said
    duly("watermark", "a", "--position", "id", "--set=500")
    duly("run", "a", "--wait")
    assert ids(warehouse) == [500, 501]
