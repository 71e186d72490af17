import csv
from concurrent.futures import ThreadPoolExecutor

import pytest

from duly.execution.actions.errors import ActionFailed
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
