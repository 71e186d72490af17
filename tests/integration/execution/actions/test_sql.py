import pytest

from duly.execution.actions.dispatch import finish_transactions
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.run import query_items
from duly.execution.actions.sql.split import split


def sql(run, **more):
    return "sql", {"connection": "plant", "run": run, **more}


@pytest.mark.parametrize(
    ("dialect", "statements"),
    [
        ("sqlite", ["select ';', \"a;\", [b;] -- ;\n, 2", "select 'it''s;' /* ; */ + 1"]),
        ("sqlite", ["select 'C:\\'", "select ';'"]),
        ("sqlite", ["create trigger t after insert on a begin select case 1 when 1 then new.end end; end", "end"]),
        ("postgresql", ["do $a$ begin perform $$;$$; end $a$", "select a$b$, E'\\';' /* /* ; */ ; */ + 1"]),
        ("postgresql", ["create function f() returns int begin atomic select 1; select 2; end", "begin", "end"]),
        ("postgresql", ["create trigger t after insert on a execute function f()", "select 1"]),
        ("postgresql", ["create rule r as on insert to a do (select 1; select 2)", "select 1"]),
        ("mysql", ["create procedure p() begin if 1 then select 'a\\';'; end if; end", "select 1"]),
        ("postgresql", ["select 1 # 2, '{}'::jsonb #> '{a}', $1, U&'\\0061;', $é$;$é$", "select /**/ 1--;\n+1"]),
        ("postgresql", ["set standard_conforming_strings = off", "select 'a\\';'", "select 2"]),
        ("sqlite", ["create trigger t after insert on a begin update a set end = 1; select begin; end", "select 1"]),
        ("mssql", ["create procedure p as begin select [a;] ; select 2 end", "select 1"]),
        ("unheard-of", ["select ';'", "select 1"]),
    ],
)
@pytest.mark.parametrize("block_size", [1, 3, 7, 11, 1000])
def test_text_is_split_only_between_statements(dialect, statements, block_size, monkeypatch):
    monkeypatch.setattr("duly.execution.actions.sql.tokens.BLOCK_SIZE", block_size)
    found = split(";\n".join(statements) + ";; -- the end", dialect)
    assert [statement.text.replace("\\:", ":") for statement in found] == statements


def test_values_are_bound_and_colons_in_quotes_stay(act, plant):
    name = "'); drop table t; -- :x %s"
    script = "create table t (a text, b text); insert into t values (:name, '100% :name\\:'); select * from t"
    assert act(*sql(script), params={"name": name}) == [{"a": name, "b": "100% :name\\:"}]
    assert (act.totals["rows_read"], act.totals["rows_written"]) == (1, 1)
    assert act.totals["read_time"] > 0 < act.totals["write_time"]


def test_the_window_is_compared_in_the_tasks_zone(act, plant):
    plant("create table t (ts timestamp)", "insert into t values ('2027-01-05 10:00:00'), ('2027-01-05 11:00:00')")
    statement = "delete from t where ts >= :window_start and ts < :window_end"
    act(*sql(statement), window=("2027-01-05T09:00Z", "2027-01-05T10:00Z"), timezone="Europe/Berlin")
    assert list(map(str, plant.column("select ts from t"))) == ["2027-01-05 11:00:00"]


def test_postgres_casts_and_slices_work_beside_names(act, connect):
    connect("plant", "postgresql")
    query = "select :due_at::date as a, (array[1,2,3])[2:3] as b, :day < current_date as c, 2 = any(:item_ids) as d"
    result = act(*sql(query), params={"day": "2000-01-01"}, item={"ids": [1, 2]})
    assert result == [{"a": "2027-01-05", "b": [2, 3], "c": True, "d": True}]


def test_a_failing_file_names_the_line_and_changes_nothing(act, plant, tmp_path):
    (tmp_path / "a.sql").write_text("BEGIN;\r\ncreate table t (a int);\r\nCOMMIT;\r\nselect b from t;", "utf-8-sig")
    with pytest.raises(ActionFailed, match=r"a\.sql:4: .*column"):
        act("sql", {"connection": "plant", "file": "a.sql"})
    assert plant.tables() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("select :regoin", "Did you mean 'region'"),
        ("select :window_end", "Give the task a 'window'"),
        ("select 1;\nselect 'a", "' on line 2 of the SQL is never closed"),
        ("rollback", "autocommit"),
    ],
)
def test_faulty_text_is_explained(act, connect, text, message):
    connect("plant", "sqlite")
    with pytest.raises(ActionFailed, match=message):
        act(*sql(text), params={"region": "south"})


def test_a_connection_that_fails_shows_no_password(act, postgres):
    url = postgres.url("absent").replace("duly@", "duly:s3cret@")
    with pytest.raises(ActionFailed, match=r"cannot connect to .*does not exist") as failure:
        act("sql", {"connection": url, "run": "select 1"})
    assert "s3cret" not in str(failure.value)


def test_vacuum_and_autocommit_run_outside_a_transaction(act, plant):
    act(*sql("vacuum"))
    with pytest.raises(ActionFailed):
        act(*sql("create table t (a int); select 1; vacuum; nonsense", autocommit=True))
    assert plant.tables() == ["t"]


def test_a_large_answer_is_counted_and_not_kept(act, plant):
    numbers = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 500) "
    act(*sql(["create table t (a int)", numbers + "insert into t select i from n"]))
    assert act.totals["rows_written"] == 500
    assert act(*sql("select * from t")) is None
    assert act.totals["rows_read"] == 500


@pytest.mark.parametrize("commit", [True, False])
def test_an_atomic_run_shares_one_transaction(act, plant, commit):
    plant("create table old (a int)")
    act(*sql("create table t (a int); insert into t values (1)"), atomic=True)
    with pytest.raises(ActionFailed):
        act(*sql("insert into t values (2); nonsense"), atomic=True)
    act("copy", {"from": "plant", "to": plant.url, "source": "t", "target": "old"}, atomic=True)
    assert query_items("plant", "select a from old", act.context(atomic=True)) == [1]
    assert plant.tables() == ["old"]
    finish_transactions(commit)
    assert plant("select * from old") == ([(1,)] if commit else [])
    assert ("t" in plant.tables()) == commit


def test_a_transaction_that_the_database_ended_is_not_called_committed(act, plant):
    plant("create table t (a int primary key)")
    act(*sql("insert into t values (1)"), atomic=True)
    ending = (
        "select pg_terminate_backend(pg_backend_pid())" if plant.is_postgres else "insert or rollback into t values (1)"
    )
    with pytest.raises(ActionFailed):
        act(*sql(ending), atomic=True)
    with pytest.raises(ActionFailed):
        act(*sql("insert into t values (2)"), atomic=True)
    with pytest.raises(ActionFailed, match="commit failed"):
        finish_transactions(True)
    assert plant("select * from t") == []


def test_items_are_values_or_mappings_and_bounded(act, plant):
    plant("create table t (a int, b text)", "insert into t values (1, 'x')")
    assert query_items("plant", "select a from t;", act.context()) == [1]
    assert query_items("plant", "select * from t", act.context()) == [{"a": 1, "b": "x"}]
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select i from n"
    with pytest.raises(ActionFailed, match="more than 100,000 rows"):
        query_items("plant", endless, act.context())


def test_a_preview_runs_nothing(act, plant):
    lines = act(*sql("create table t (a int); select :n"), "preview", params={"n": 3})
    assert lines == ["run on plant: create table t (a int)", "run on plant: select :n", ":n is 3"]
    assert plant.tables() == []


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'infinity'::timestamptz", "infinity"),
        ("array['-infinity'::date, '2027-01-05']", ["-infinity", "2027-01-05"]),
        ("'0044-03-15 BC'::date", "0044-03-15 BC"),
        ("'12000-01-01'::timestamp", "12000-01-01 00:00:00"),
        ("'24:00'::time", "24:00:00"),
        ("interval '1 month'", "1 mon"),
        ("interval '90 minutes'", 5400),
        ("interval '999999 days 0.000001 seconds'", "999999 days 00:00:00.000001"),
        ("""'{"wei": 1.000000000000000001, "n": [2, 0.5]}'::jsonb""", {"wei": "1.000000000000000001", "n": [2, 0.5]}),
        ("'1e400'::json", 10**400),
        ("12345678901234567890123456789012.5", "12345678901234567890123456789012.5"),
        ("1e5000", "1" + "0" * 5000),
        ("'NaN'::numeric", "NaN"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_postgres_value_is_exact_in_a_result_and_as_an_item(act, postgres, expression, expected):
    act.connections["plant"] = postgres.url("postgres")
    assert act(*sql(f"select {expression} as a")) == [{"a": expected}]
    assert query_items("plant", f"select {expression}", act.context()) == [expected]


def test_two_columns_of_one_name_are_both_kept(act, plant):
    plant("create table t (id int)", "insert into t values (1)")
    assert act(*sql("select id, 2 as id, 3 as id_2 from t")) == [{"id": 1, "id_3": 2, "id_2": 3}]


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp", "date"])
def test_a_window_bounds_a_partition(act, connect, kind):
    plant = connect("plant", "postgresql")
    plant(f"create table t (ts {kind}) partition by range (ts)")
    script = """
        create table day partition of t for values from (:window_start) to (:window_end);
        comment on table day is :note;
        do $$ begin raise warning 'made'; end $$;
        select pg_get_expr(relpartbound, oid) as bounds, obj_description(oid) as note
        from pg_class where relname = 'day'
    """
    note = "'); drop table t; -- \\ :x %s"
    window = ("2027-01-04T23:00Z", "2027-01-05T23:00Z")
    [row] = act(*sql(script), window=window, timezone="Europe/Berlin", params={"note": note})
    time = {"timestamptz": " 00:00:00+01", "timestamp": " 00:00:00", "date": ""}[kind]
    assert row == {"bounds": f"FOR VALUES FROM ('2027-01-05{time}') TO ('2027-01-06{time}')", "note": note}
    assert act.warnings() == ["made"]


def test_values_stand_in_a_view(act, plant):
    act(*sql("create view v as select 1-:n as a, :text as b"), params={"n": -2, "text": "it's :n"})
    assert plant("select * from v") == [(3, "it's :n")]


def test_a_check_fails_on_rows_logs_the_first_and_rolls_back(act, plant):
    plant("create table t (a int)")
    check = "select a from t where a < 0 order by a"
    assert act(*sql(check, expect="no_rows")) == []
    with pytest.raises(ActionFailed, match="expected rows, and found none"):
        act(*sql(check, expect="rows"))
    fill = "insert into t values " + ", ".join(f"({-number})" for number in range(1, 151))
    with pytest.raises(ActionFailed, match="statement 2: expected no rows, and found 150 rows"):
        act(*sql([fill, check, "select 1 where false"], expect="no_rows"))
    assert [text for level, text in act.lines if level == "error"] == [f'{{"a": {a}}}' for a in range(-150, -140)]
    with pytest.raises(ActionFailed, match="nothing to check"):
        act(*sql(fill, expect="no_rows"))
    assert plant("select * from t") == []
    act(*sql([fill, check], expect="rows"))


@pytest.fixture
def orders(connect):
    plant = connect("plant", "sqlite")
    plant(
        "create table orders (id int primary key)",
        "create table lines (id int references orders on delete cascade)",
        "insert into orders values (1), (2)",
        "insert into lines values (1), (2)",
    )
    return plant


@pytest.mark.parametrize("atomic", [False, True])
@pytest.mark.parametrize("pragma", ["PRAGMA foreign_keys = ON", "begin; select 1; pragma main.\"foreign_keys\"('yes')"])
def test_a_pragma_at_the_top_takes_effect_and_the_rest_is_one_transaction(act, orders, pragma, atomic):
    act(*sql(f"{pragma}; DELETE FROM orders WHERE id = 1;"), atomic=atomic)
    with pytest.raises(ActionFailed, match="nonsense"):
        act(*sql(f"{pragma}; delete from orders; nonsense"), atomic=atomic)
    finish_transactions(True)
    assert orders("select * from lines") == [(2,)]


def test_a_pragma_that_would_be_silenced_is_refused(act, orders):
    with pytest.raises(ActionFailed, match="pragma foreign_keys on line 2 has no effect"):
        act(*sql("delete from lines where id = 2;\npragma foreign_keys = on; delete from orders"))
    act(*sql("delete from lines where id = 2"), atomic=True)
    with pytest.raises(ActionFailed, match="first step"):
        act(*sql("pragma foreign_keys = on; delete from orders"), atomic=True)
    finish_transactions(False)
    assert len(orders("select * from orders, lines")) == 4


def test_pragmas_shape_a_new_file_and_follow_the_commit(act, connect):
    plant = connect("plant", "sqlite")
    script = "pragma page_size = 1024; pragma auto_vacuum = 1; create table t (a); pragma journal_mode = wal"
    assert act(*sql(script)) == [{"journal_mode": "wal"}]
    assert (plant("pragma page_size"), plant("pragma auto_vacuum"), plant.tables()) == ([(1024,)], [(1,)], ["t"])


def test_pragmas_go_with_an_attached_file_and_one_that_changes_nothing_passes(act, orders, tmp_path):
    script = """
        attach :path as old; pragma old.journal_mode = wal; pragma foreign_keys = on;
        create table old.orders as select * from orders; pragma foreign_keys = 1; delete from main.orders; detach old
    """
    act(*sql(script), params={"path": str(tmp_path / "old.db")})
    assert orders("select * from lines") == []
    assert act(
        *sql("attach :path as old; select count(*) n from old.orders"), params={"path": str(tmp_path / "old.db")}
    ) == [{"n": 2}]


def test_a_vacuum_at_the_end_follows_the_commit(act, orders):
    act(*sql("delete from lines; drop table orders; vacuum"))
    assert (orders("select * from lines"), orders("pragma freelist_count")) == ([], [(0,)])


def test_a_setting_carries_a_window_into_a_block(act, connect):
    plant = connect("plant", "postgresql")
    script = """
        set local job.start = :window_start;
        do $$ begin create table t as select current_setting('job.start')::timestamptz as at; end $$
    """
    act(*sql(script), window=("2027-01-04T23:00Z", "2027-01-05T23:00Z"), timezone="Europe/Berlin")
    assert plant("select at = '2027-01-04T23:00Z' from t") == [(True,)]
