"""What MariaDB would round, fill in or read in another zone."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from urllib.parse import urlencode

import pytest

from duly.execution.actions.dispatch import finish_transactions
from duly.execution.actions.errors import ActionFailed
from tests.integration.execution.actions.copy.test_tables import hours

COPY = {"from": "plant", "to": "warehouse", "source": "t"}


@pytest.fixture
def source(connect, mariadb):
    return connect("plant", "mariadb")


@pytest.fixture
def target(connect, mariadb):
    return connect("warehouse", "mariadb")


@pytest.mark.parametrize("read", ["t", "select * from t"])
@pytest.mark.parametrize(("kind", "stamp"), [("postgresql", "timestamp"), ("mariadb", "datetime(6)")])
def test_a_new_table_keeps_cents_and_microseconds(act, connect, target, kind, stamp, read):
    plant = connect("plant", kind)
    plant(f"create table t (price numeric(10,2), ts {stamp})")
    plant("insert into t values (19.99, '2026-01-02 17:30:00.123456'), (0.49, null)")
    act("copy", {**COPY, "source": read, "target": "t"})
    assert target("select * from t") == [
        (Decimal("19.99"), datetime(2026, 1, 2, 17, 30, 0, 123456)),
        (Decimal("0.49"), None),
    ]


@pytest.mark.parametrize("kind", ["postgresql", "mariadb", "sqlite"])
@pytest.mark.parametrize("read", ["t", "select * from t where ts >= :window_start and ts < :window_end"])
def test_a_timestamp_is_an_instant_whatever_the_zones(act, source, connect, kind, read):
    warehouse = connect("warehouse", kind)
    source("create table t (id int, ts timestamp null)")
    options = {**COPY, "source": read, "target": "t", "time_column": "ts"}
    for hour in 8, 9:
        source(f"insert into t values ({hour}, '2027-01-05 {hour}:30:00')")
        for _ in range(2):
            assert act("copy", options, window=hours(hour, hour + 1), timezone="Europe/Berlin") == {"rows": 1}
    first = {
        "postgresql": datetime(2027, 1, 5, 8, 30, tzinfo=UTC),
        "mariadb": datetime(2027, 1, 5, 8, 30),
        "sqlite": "2027-01-05 09:30:00+01:00",
    }
    assert warehouse.column("select id from t order by id") == [8, 9]
    assert warehouse.column("select ts from t where id = 8") == [first[kind]]


@pytest.mark.parametrize("day", ["2027-01-05T07:00Z", "2026-10-24T23:00Z"])
def test_instants_are_replaced_window_by_window_in_a_new_table(act, connect, target, day):
    plant = connect("plant", "postgresql")
    plant(f"create table t as select n id, timestamptz '{day}' + n * interval '30m' ts from generate_series(0, 7) n")
    edges = [each.isoformat() for each in plant.column("select ts from t where id % 2 = 0 order by ts")]
    for window in (*pairwise(edges), edges[1:3]):
        act("copy", {**COPY, "time_column": "ts"}, window=window, timezone="Europe/Berlin")
    assert target.column("select id from t order by id") == list(range(6))


@pytest.mark.parametrize("declared", ["timestamp null", "datetime"])
def test_a_zero_date_is_named(act, source, connect, declared):
    warehouse = connect("warehouse", "postgresql")
    source(f"create table t (ts {declared})", "insert into t values ('0000-00-00'), ('2027-01-05 08:00')")
    act("copy", {**COPY, "time_column": "ts"}, window=hours(8, 9))
    assert act.warnings()[0].startswith("1 row of plant.t has something other than a time in 'ts'")
    with pytest.raises(ActionFailed, match=r"column 'ts' cannot hold '0000-00-00.*store NULL with allow_loss: \[ts\]"):
        act("copy", COPY)
    act("copy", {**COPY, "allow_loss": "ts"})
    assert warehouse("select count(*), count(ts) from t") == [(2, 1)]


def test_its_own_types_reach_a_file_and_another_table_unchanged(act, source, target, tmp_path):
    source(
        "create table t (a time, b time(3), c bigint unsigned, d float, e bit(3), f year, g set('x', 'y'), h binary(2),"
        " i enum('it''s', 'b'), j date, k int(4) zerofill, l point)",
        "insert into t values ('12:34:56', '-100:00:00.5', 18446744073709551615, 1234567, b'101', 2027, 'x,y', x'00ff',"
        " 'it''s', '0000-00-00', 7, point(1, 2))",
    )
    act("copy", COPY)
    assert target("select * from t") == source("select * from t")
    act("copy", {"from": "plant", "query": "select a, b, c, d, e, f, g, h, i, j, k from t", "file": "a.jsonl"})
    assert list(json.loads((tmp_path / "a.jsonl").read_text()).values()) == [
        *("12:34:56", "-100:00:00.500000", 2**64 - 1, 1234567.0, 5, 2027, "x,y", "\\x00ff", "it's", "0000-00-00", 7)
    ]
    act("copy", {"from": "plant", "source": "t", "file": "a.csv"})
    assert (tmp_path / "a.csv").read_text().splitlines()[1].startswith("12:34:56,")


def test_zero_stays_zero_and_null_is_refused_where_the_server_would_number_them(act, source, target):
    source("create table t (id int)", "insert into t values (0)")
    target("create table t (id int auto_increment primary key)")
    act("copy", COPY)
    source("insert into t values (null)")
    with pytest.raises(ActionFailed, match="column 'id' cannot hold NULL"):
        act("copy", COPY)
    assert target("select * from t") == [(0,)]


def test_keys_that_a_collation_takes_for_one_stay_apart_or_are_refused(act, connect, target):
    connect("plant", "sqlite")("create table t (k text, v int)", "insert into t values ('a', 1), ('A', 2), ('a ', 3)")
    upsert = {**COPY, "write": "upsert", "key": "k"}
    act("copy", upsert)
    assert target("select * from t order by v") == [("a", 1), ("A", 2), ("a ", 3)]
    target("drop table t", "create table t (k varchar(9) primary key, v int)")
    with pytest.raises(ActionFailed, match="the key column 'k' cannot distinguish"):
        act("copy", upsert)


def test_a_table_without_transactions_keeps_its_rows_at_a_refusal(act, source, target):
    source("create table t as select seq v from seq_1_to_200")
    target("create table t (v tinyint) engine MyISAM", "insert into t values (-1)")
    with pytest.raises(ActionFailed, match="column 'v' cannot hold '128'"):
        act("copy", COPY)
    assert target("select * from t") == [(-1,)]


def test_a_refusal_leaves_no_new_table(act, connect, target):
    connect("plant", "postgresql")("create table t as select 'NaN'::float8 v")
    with pytest.raises(ActionFailed, match="column 'v' cannot hold 'NaN'"):
        act("copy", COPY)
    assert target.tables() == []


def test_creating_a_table_commits_no_earlier_step_of_an_atomic_run(act, source, target):
    source("create table t as select 1 v")
    target("create table log (n int)")
    act("sql", {"connection": "warehouse", "run": "insert into log values (1)"}, atomic=True)
    act("copy", COPY, atomic=True)
    finish_transactions(False)
    assert target("select * from log") == target("select * from t") == []


def test_a_row_over_the_servers_limit_names_the_setting(act, connect, target):
    connect("plant", "sqlite")("create table t as select hex(zeroblob(9000000)) v")
    with pytest.raises(ActionFailed, match=r"column 'v' makes a row of 18,000,000 bytes.*max_allowed_packet"):
        act("copy", COPY)


def test_a_value_that_the_source_cuts_fails_the_run(act, source):
    query = "select group_concat(repeat('x', 1000)) v from seq_1_to_2000"
    with pytest.raises(ActionFailed, match="the server truncated a value of the source"):
        act("copy", {"from": "plant", "query": query, "file": "a.csv"})


@pytest.mark.parametrize("write", [{}, {"write": "upsert", "key": "order"}])
def test_odd_names_and_text_pass_in_both_directions(act, source, target, write):
    source("create table t (`order` int, `a ``b`` 5%` text, `:At (x)` datetime)")
    source(r"insert into t values (1, 'a\\''%s,é', '2027-01-05 08:00:00')")
    for _ in range(2):
        act("copy", {**COPY, **write, "target": "5% `x`", "time_column": ":at (x)"}, window=hours(8, 9))
    assert target("select * from `5% ``x```") == [(1, "a\\'%s,é", datetime(2027, 1, 5, 8))]


def test_a_query_on_the_target_itself_is_read_first(act, source):
    source("create table t as select seq v from seq_1_to_3")
    act("copy", {"from": "plant", "to": "plant", "query": "select v + 1 v from t", "target": "t"})
    assert source.column("select v from t order by v") == [2, 3, 4]


def test_rows_of_every_length_arrive_as_the_driver_reads_them(act, source, connect):
    warehouse = connect("warehouse", "sqlite")
    length = "elt(1 + seq % 8, 0, 1, 125, 250, 251, 252, 3000, if(seq % 96 = 7, 70000, 2))"
    source(
        f"create table t as select seq id, if(seq % 7, cast(repeat('é', {length}) as char), null) a,"
        f" repeat(x'fb', {length}) b, if(seq % 5, seq / 8e0, null) c from seq_1_to_2500"
    )
    act("copy", COPY)
    assert warehouse("select * from t order by id") == source("select * from t order by id")


@pytest.mark.parametrize("kind", ["postgresql", "mariadb"])
def test_an_error_after_many_rows_fails_the_run(act, connect, kind, tmp_path):
    plant = connect("plant", kind)
    numbers = "seq_1_to_30000" if kind == "mariadb" else "generate_series(1, 30000) seq"
    plant(f"create table t as select seq v from {numbers}")
    query = "select v, exp(floor(v / 30000) * 1e3 + pi()) w from t"
    with pytest.raises(ActionFailed, match="out of range"):
        act("copy", {"from": "plant", "query": query, "file": "a.parquet"})
    assert not (tmp_path / "a.parquet").exists()


@pytest.mark.parametrize("zone", ["+00:00", "+05:30"])
def test_an_instant_is_read_alike_in_any_zone_of_the_session(act, source, connect, zone):
    warehouse = connect("warehouse", "postgresql")
    source("create table t (ts timestamp(6) null)", "insert into t values ('2027-01-05 08:00:00.5'), (null)")
    act.connections["plant"] += "?" + urlencode({"init_command": f"set time_zone = '{zone}'"})
    act("copy", COPY)
    assert warehouse.column("select ts from t") == [datetime(2027, 1, 5, 8, 0, 0, 500000, UTC), None]
