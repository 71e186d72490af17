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
    ],
)
def test_text_is_split_only_between_statements(dialect, statements):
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
