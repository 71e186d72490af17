"""Values that a database or a format would change in silence."""

import csv
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pyarrow import parquet

from duly.execution.actions.errors import ActionFailed

COPY = {"from": "plant", "to": "warehouse", "source": "t"}


@pytest.fixture
def source(connect):
    return connect("plant", "postgresql")


@pytest.fixture
def target(connect, postgres):
    return connect("warehouse", "postgresql")


def test_a_widened_source_is_refused_by_the_old_target_until_the_loss_is_allowed(act, source, target):
    source("create table t (price numeric(10,2), day date)", "insert into t values (19.99, '2026-01-01')")
    act("copy", COPY)
    source("alter table t alter price type numeric(12,6), alter day type timestamp")
    assert act("copy", COPY) == {"rows": 1}
    source("insert into t values (0.004321, '2026-01-02 17:30')")
    with pytest.raises(ActionFailed) as refusal:
        act("copy", COPY)
    assert str(refusal.value) == (
        "column 'price' cannot hold '0.004321': numeric(10,2) would round it to 0.00. "
        "Widen the column, or accept the loss with allow_loss: [price]"
    )
    with pytest.raises(ActionFailed, match=r"column 'day' cannot hold '2026-01-02 17:30:00'.*allow_loss: \[day\]"):
        act("copy", {**COPY, "allow_loss": "price"})
    assert target("select * from t") == [(Decimal("19.99"), date(2026, 1, 1))]
    act("copy", {**COPY, "allow_loss": ["PRICE", "day"]})
    assert target("select * from t order by day")[1] == (Decimal("0.00"), date(2026, 1, 2))
    assert ("info", "Changed 1 value of 'price', such as '0.004321': numeric(10,2) would round it to 0.00") in act.lines


@pytest.mark.parametrize("write", [{}, {"write": "upsert", "key": "id"}])
@pytest.mark.parametrize(
    ("value", "narrow", "nearest"),
    [
        ("'abc  '::text", "varchar(3)", "abc"),
        ("'abcd'::text", "char(3)", "abc"),
        ("0.123456789::float8", "real", "0.12345679"),
        ("9007199254740993", "float8", "9.007199254740992e+15"),
        ("1.5", "integer", "2"),
        ("1250", "numeric(3,-2)", "1300"),
        ("1.234", "cents", "1.23"),
        ("1.234", "money", "$1.23"),
        ("array[1.234]", "numeric(3,1)[]", "{1.2}"),
        ("time '12:00:00.4'", "time(0)", "12:00:00"),
        ("timetz '12:00+02'", "time", "12:00:00"),
        ("timestamp '2027-01-05 12:00'", "time", "12:00:00"),
        ("interval '1 day 90 minutes'", "interval day", "1 day"),
        ("""json '{"a": 1, "a": 2}'""", "jsonb", '{"a": 2}'),
        ("'007'::text", "integer", "7"),
        ("2", "boolean", "true"),
    ],
)
def test_postgres_narrows_only_with_allow_loss(act, source, target, value, narrow, nearest, write):
    source(f"create table t as select 1 id, {value} v")
    target("create domain cents as numeric(10,2)", f"create table t (id int, v {narrow})")
    with pytest.raises(ActionFailed, match=r"column 'v' cannot hold .*allow_loss: \[v\]"):
        act("copy", COPY | write)
    assert target("select * from t") == []
    act("copy", {**COPY, **write, "allow_loss": "v"})
    assert target.column("select v::text from t") == [nearest]


def test_allow_loss_makes_up_no_value_and_needs_a_real_column(act, source, target):
    source("create table t as select 70000 v")
    target("create table t (v smallint)")
    with pytest.raises(ActionFailed, match=r"'70000': it is out of the range of smallint. Widen the column$"):
        act("copy", {**COPY, "allow_loss": "v"})
    with pytest.raises(ActionFailed, match="has no column 'price'"):
        act("copy", {**COPY, "allow_loss": "price"})


def test_a_misfit_is_found_far_beyond_any_sample(act, connect, target):
    plant = connect("plant", "sqlite")
    rows = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000) select i, i from n"
    plant("create table t (declared integer, free)", f"insert into t {rows}", "insert into t values (1, 'last')")
    act("copy", COPY)
    assert target("select count(*), max(free) from t") == [(5001, "last")]
    plant("insert into t values (1.5, 1)")
    with pytest.raises(ActionFailed, match=r"column 'declared' cannot hold '1\.5'"):
        act("copy", COPY)


def test_an_instant_in_the_repeated_hour_is_refused_by_a_naive_column(act, source, target):
    source("create table t as select timestamptz '2026-10-25 00:30Z' v")
    target("create table t (v timestamp)")
    with pytest.raises(ActionFailed, match="that hour occurs twice in Europe/Berlin"):
        act("copy", COPY, timezone="Europe/Berlin")


def test_files_keep_json_digits_months_and_infinity(act, source, tmp_path):
    source(
        """create table t as select jsonb '{"wei": 1.000000000000000001}' j, interval '1 month' i,
        timestamptz 'infinity' ts, date '0044-03-15 BC' d, time '24:00' t"""
    )
    act("copy", {"from": "plant", "source": "t", "file": "a.csv"})
    with (tmp_path / "a.csv").open() as lines:
        assert list(csv.reader(lines))[1] == [
            *('{"wei": 1.000000000000000001}', "1 mon", "infinity", "0044-03-15 BC", "24:00:00")
        ]
    with pytest.raises(ActionFailed, match=r"column 'i' cannot hold '1 mon'.*Cast it to text in 'query'"):
        act("copy", {"from": "plant", "source": "t", "file": "a.jsonl"})
    act("copy", {"from": "plant", "query": "select j, i::text, ts, d, t from t", "file": "a.jsonl"})
    assert json.loads((tmp_path / "a.jsonl").read_text(), parse_float=Decimal) == {
        "j": {"wei": Decimal("1.000000000000000001")},
        "i": "1 mon",
        "ts": "infinity",
        "d": "0044-03-15 BC",
        "t": "24:00:00",
    }


def test_a_numeric_column_is_numbers_in_every_line_of_json(act, source, tmp_path):
    values = ["19.99", "1.000000000000000001", "5", "123456789012345678901234567890.5"]
    source(f"create table t as select unnest(array[{', '.join(values)}]) v")
    act("copy", {"from": "plant", "source": "t", "file": "a.jsonl"})
    assert (tmp_path / "a.jsonl").read_text().splitlines() == [f'{{"v": {value}}}' for value in values]


@pytest.mark.parametrize("kind", ["postgresql", "mariadb"])
@pytest.mark.parametrize("rule", ["cascade", "set null"])
def test_replace_refuses_to_reach_into_another_table(act, connect, kind, rule):
    connect("plant", "sqlite")("create table t (id int, name text)", "insert into t values (1, 'new')")
    warehouse = connect("warehouse", kind)
    warehouse("create table t (id int primary key, name text)", "insert into t values (1, 'old')")
    warehouse(f"create table items (t int, foreign key (t) references t (id) on delete {rule})")
    warehouse("insert into items values (1)")
    for operation in "preview", "run":
        with pytest.raises(ActionFailed, match=r"rows of items. Use 'write: upsert' with 'key: \[id\]'"):
            act("copy", COPY, operation)
    act("copy", {**COPY, "write": "upsert", "key": "id"})
    assert warehouse("select * from t, items") == [(1, "new", 1)]


WINDOW = "2027-01-05T00:00Z", "2027-01-06T00:00Z"


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb"])
def test_a_counter_as_time_column_points_to_cursor(act, connect, kind):
    connect("plant", kind)("create table t (id integer primary key)", "insert into t values (1), (2)")
    connect("warehouse", "sqlite")
    with pytest.raises(ActionFailed, match="write 'cursor: id'"):
        act("copy", {**COPY, "time_column": "id"}, window=WINDOW)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb"])
def test_a_time_that_changes_warns_of_two_versions(act, connect, kind):
    connect("plant", kind)("create table t (id integer primary key, created_at timestamp, updated_at timestamp)")
    connect("warehouse", "sqlite")
    act("copy", {**COPY, "time_column": "created_at"}, window=WINDOW)
    act("copy", {**COPY, "time_column": "updated_at", "write": "upsert", "key": "id"}, window=WINDOW)
    assert act.warnings() == []
    act("copy", {**COPY, "time_column": "updated_at"}, window=WINDOW)
    [warning] = act.warnings()
    assert warning.endswith("both versions of the row. To keep only the latest, use write: upsert, key: [id]")


def test_upsert_fills_a_column_that_is_always_generated(act, source, target):
    source("create table t as select * from (values (5, 'a'), (9, 'b')) v(id, name)")
    target("create table t (id int generated always as identity primary key, name text)")
    for name in "c", "d":
        source(f"update t set name = '{name}' where id = 9")
        act("copy", {**COPY, "write": "upsert", "key": "id"})
    assert target("select * from t order by id") == [(5, "a"), (9, "d")]
    source("update t set id = 6 where id = 5")
    with pytest.raises(ActionFailed, match="column 'id' cannot hold 6: it is generated always"):
        act("copy", {**COPY, "write": "upsert", "key": "name"})


@pytest.mark.parametrize("write", [{}, {"write": "upsert", "key": "id"}])
def test_a_target_with_row_level_security_takes_what_its_policy_allows(act, source, target, write):
    role = target.column("select current_database()")[0]
    target(
        f"create role {role} login",
        "create table t (id int, tenant text)",
        "insert into t values (0, 'other')",
        f"grant all on t to {role}",
        "alter table t enable row level security",
        "create policy own on t using (tenant = 'own')",
    )
    act.connections["warehouse"] = target.url.replace("duly@", f"{role}@")
    source("create table t as select 1 id, 'own'::text tenant")
    for _ in range(2):
        act("copy", COPY | write)
    source("insert into t values (2, 'other')")
    with pytest.raises(ActionFailed, match="row-level security"):
        act("copy", COPY | write)
    assert target("select * from t order by id") == [(0, "other"), (1, "own")]


@pytest.mark.parametrize("write", [{}, {"write": "upsert", "key": "id"}])
def test_a_row_that_a_trigger_drops_fails_the_run(act, connect, warehouse, write):
    connect("plant", "sqlite")("create table t (id int, v int)", "insert into t values (1, 1), (2, 2)")
    warehouse("create table t (id int, v int)")
    if warehouse.is_postgres:
        warehouse("create function nothing() returns trigger language plpgsql as 'begin return null; end'")
        warehouse("create trigger a before insert on t for each row when (new.id = 2) execute function nothing()")
    else:
        warehouse("create trigger a before insert on t when new.id = 2 begin select raise(ignore); end")
    with pytest.raises(ActionFailed, match="took only 1 of 2 rows"):
        act("copy", COPY | write)
    assert warehouse("select * from t") == []


def test_a_sqlite_constraint_drops_no_row(act, connect):
    connect("plant", "sqlite")("create table t (v int)", "insert into t values (1), (1)")
    connect("warehouse", "sqlite")("create table t (v int unique on conflict ignore)")
    with pytest.raises(ActionFailed, match="UNIQUE constraint failed"):
        act("copy", COPY)


@pytest.mark.parametrize(("kind", "limit"), [("postgresql", "63 bytes"), ("mariadb", "64 characters")])
def test_a_name_that_the_target_would_cut_is_refused(act, connect, kind, limit):
    long = "é" * 65
    plant, warehouse = connect("plant", "sqlite"), connect("warehouse", kind)
    plant(f"create table t ({long} int, {'c' * 60} datetime)", "insert into t values (1, '2027-01-05 08:00:00')")
    with pytest.raises(ActionFailed, match=f"the column name '{long}' is longer than .* {limit}. Rename it"):
        act("copy", COPY)
    with pytest.raises(ActionFailed, match=f"the table name '{long}' is longer than .* {limit}"):
        act("copy", {**COPY, "target": long})
    assert warehouse.tables() == []
    options = {**COPY, "source": f"select {'c' * 60} from t", "target": "t" * 60, "time_column": "c" * 60}
    assert act("copy", options, window=WINDOW) == {"rows": 1}  # the index gets a name that fits


@pytest.mark.parametrize(("kind", "message"), [("postgresql", "at most 1600 columns"), ("mariadb", "Too many columns")])
def test_too_many_columns_name_the_limit(act, connect, kind, message):
    connect("plant", "sqlite")(f"create table t ({', '.join(f'c{n} int' for n in range(1700))})")
    connect("warehouse", kind)
    with pytest.raises(ActionFailed, match=message):
        act("copy", COPY)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb"])
def test_new_columns_are_refused_ignored_or_added(act, source, connect, kind):
    warehouse = connect("warehouse", kind)
    source("create table t as select 1 id")
    act("copy", COPY)
    source("""alter table t add "Net 5%" numeric(6,2) default 2.5""")
    with pytest.raises(ActionFailed, match=r"no column 'Net 5%'.*'new_columns: add' or 'new_columns: ignore'"):
        act("copy", COPY)
    act("copy", {**COPY, "new_columns": "ignore"})
    assert "add the column 'Net 5%'" in act("copy", {**COPY, "new_columns": "add"}, "preview")
    assert warehouse("select * from t") == [(1,)]
    act("copy", {**COPY, "new_columns": "add", "write": "append"})
    assert warehouse("select * from t") == [(1, None), (1, 2.5)]


def test_postgres_types_of_every_family_are_copied_as_they_are(act, source, target):
    source(
        """create table t as select inet '10.0.0.1/8' a, int4range(1, 5) b, b'101' c, point(1, 2) d, 1.5::money e,
        '[0:1]={1,2}'::int[] f, interval '1 mon -2 days' g, tsvector 'a b' h, xml '<a/>' i, 'NaN'::numeric j,
        timestamptz '-infinity' k, 'a'::char(3) l, array[timestamptz '2027-01-05 08:00Z'] m"""
    )
    for _ in range(2):
        act("copy", COPY, timezone="Asia/Kolkata")
    assert target("select t::text from t") == source("select t::text from t")
    assert target.column("select m[1] from t") == [datetime(2027, 1, 5, 8, tzinfo=UTC)]


def test_two_kinds_of_null_in_json_lines_are_warned_of(act, source):
    source("create table t as select jsonb 'null' a, null::jsonb b, jsonb 'null' c union all select null, '1', '1'")
    act("copy", {"from": "plant", "source": "t", "file": "a.jsonl"})
    [warning] = act.warnings()
    assert warning.startswith("Column 'a' holds both NULL and JSON's null")


def test_parquet_takes_text_that_looks_like_the_format_it_passes_in(act, source, tmp_path):
    texts = ["\ufeffa", "", None, "\\N", '"', "a\tb\r\n", "\\."]
    source("create table t (v text)")
    with source.engine.begin() as connection:
        connection.exec_driver_sql("insert into t values (%s)", [(text,) for text in texts])
    act("copy", {"from": "plant", "source": "t", "file": "a.parquet"})
    assert parquet.read_table(tmp_path / "a.parquet")["v"].to_pylist() == texts


@pytest.mark.parametrize("cell", ["0.1234567890123456789", "9007199254740993", "1e-400", "007.1234567", "inf"])
def test_a_misfit_among_long_floats_is_refused(act, connect, tmp_path, cell):
    warehouse = connect("warehouse", "mariadb")
    warehouse("create table t (id int, v double)")
    floats = [-95.89242746631385, 1.2345678901234567e-05, 1e22]
    options = {"from_file": "a.csv", "to": "warehouse", "target": "t"}
    (tmp_path / "a.csv").write_text("id,v\n" + "".join(f"1,{each!r}\n" for each in floats))
    act("copy", options)
    assert warehouse.column("select v from t") == floats
    (tmp_path / "a.csv").write_text(f"id,v\n1,{floats[0]!r}\n2,{cell}\n")
    with pytest.raises(ActionFailed, match=f"row 3: column 'v' cannot hold '{cell}'"):
        act("copy", options)
