"""What a target's own keys, views, triggers and engine would do to the rows."""

import pytest

from duly.execution.actions.dispatch import finish_transactions
from duly.execution.actions.errors import ActionFailed
from tests.integration.execution.actions.copy.test_tables import hours

COPY = {"from": "plant", "to": "warehouse", "source": "t"}
KINDS = ["sqlite", "postgresql", "mariadb"]
CASCADE = "would then delete or change rows of c"


@pytest.fixture
def source(connect):
    return connect("plant", "sqlite")


@pytest.mark.parametrize("kind", ["postgresql", "mariadb"])
@pytest.mark.parametrize("rule", ["cascade", "set null"])
@pytest.mark.parametrize("child", ["c", "b"])
def test_replace_through_views_is_refused_only_if_it_reaches_other_rows(act, source, connect, kind, rule, child):
    source("create table t (id int, ts datetime)", "insert into t values (1, '2027-01-05 08:00:00')")
    refers = f"up int, foreign key (up) references b (k) on delete {rule}"
    warehouse = connect("warehouse", kind)
    warehouse(
        f"create table b (k int primary key, ts timestamp null, {refers})",
        f"create table c (k int, {refers})",
        "create view v as select k as id, ts from b",
        "create view t as select x.id, x.ts from v x",
        "insert into b values (2, '2027-01-05 12:00:00', null), (3, '2027-01-05 08:30:00', 2)",
        "insert into c values (7, 2)",
    )
    options = {**COPY, "time_column": "ts"}
    act("copy", options, window=hours(8, 9))
    warehouse(f"insert into {child} (k, up) values (9, 1)")
    before = warehouse("select * from b, c order by b.k, c.k")
    assert f"fail if a foreign key would cascade the delete to {child}" in act(
        "copy", options, "preview", window=hours(8, 9)
    )
    with pytest.raises(ActionFailed, match=f"would then delete or change rows of {child}. Use 'write: upsert'"):
        act("copy", options, window=hours(8, 9))
    assert warehouse("select * from b, c order by b.k, c.k") == before


@pytest.mark.parametrize("target", ["b", "t"])
def test_replace_follows_no_foreign_key_that_sqlite_has_turned_on(act, source, connect, target):
    source("create table t as select 1 k")
    connect("warehouse", "sqlite")(
        "create table b (k int primary key)",
        "create table c (k int references b on delete cascade)",
        "create view t as select * from b",
        "create trigger d instead of delete on t begin delete from b where k = old.k; end",
        "insert into b values (1)",
        "insert into c values (1)",
    )
    act("sql", {"connection": "warehouse", "run": "pragma foreign_keys = on"}, atomic=True)
    with pytest.raises(ActionFailed, match=CASCADE):
        act("copy", {**COPY, "target": target}, atomic=True)


@pytest.mark.parametrize(
    "hidden",
    [
        "grant all on t to {role}",
        "grant all on t, c to {role}; alter table c enable row level security",
        "alter table t rename to b; create table t (k int); alter table b inherit t; grant all on t, b, c to {role}",
    ],
)
def test_replace_follows_no_key_into_rows_that_a_query_does_not_show(act, source, connect, hidden):
    source("create table t as select 1 k")
    warehouse = connect("warehouse", "postgresql")
    role = warehouse.column("select current_database()")[0]
    warehouse("create table t (k int primary key)", "create table c (k int references t on delete cascade)")
    warehouse("insert into t values (1)", "insert into c values (1)", f"create role {role} login")
    warehouse(hidden.format(role=role))
    act.connections["warehouse"] = warehouse.url.replace("duly@", f"{role}@")
    with pytest.raises(ActionFailed, match=CASCADE):
        act("copy", COPY)
    assert warehouse("delete from c returning k") == [(1,)]
    assert act("copy", COPY) == {"rows": 1}


def test_rows_that_a_trigger_keeps_from_the_delete_are_warned_of(act, source, warehouse):
    source("create table t as select 1 k")
    warehouse("create table t (k int)", "insert into t values (7)")
    if warehouse.is_postgres:
        warehouse("create function nothing() returns trigger language plpgsql as 'begin return null; end'")
        warehouse("create trigger a before delete on t for each row execute function nothing()")
    else:
        warehouse("create trigger a before delete on t begin select raise(ignore); end")
    act("copy", COPY)
    [warning] = act.warnings()
    assert warning.startswith("A trigger or a policy kept 1 old row of warehouse.t from being deleted")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("more", "kept", "winner"), [({}, "early", "the last one read"), ({"time_column": "ts"}, "late", "greatest 'ts'")]
)
def test_upsert_names_the_rows_that_share_a_key(act, source, connect, kind, more, kept, winner):
    warehouse = connect("warehouse", kind)
    source(
        "create table t (k int, ts datetime, e text)",
        "insert into t values (0, '2027-01-05 08:40:00', 'late')",
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 60)"
        " insert into t select i, '2027-01-05 08:00:00', '' from n",
        "insert into t values (0, '2027-01-05 08:20:00', 'early'), (0, '2027-01-05 08:10:00', 'early')",
    )
    act("copy", {**COPY, **more, "write": "upsert", "key": "k"}, window=hours(8, 9))
    assert warehouse("select count(*), max(e) from t") == [(61, kept)]
    [warning] = act.warnings()
    assert warning.startswith("Left out 2 rows of plant.t whose key occurs more than once, such as k = 0, and kept")
    assert winner in warning


def test_a_failed_replace_puts_back_the_rows_of_a_table_without_transactions(act, source, connect):
    source("create table t (k int, e text)", "insert into t values (1, 'new'), (1, 'again')")
    warehouse = connect("warehouse", "mariadb")
    warehouse("create table t (k int primary key, e text, own float default 0, g int as (k + 1)) engine MyISAM")
    warehouse("insert into t (k, e, own) values (7, 'old', 0.5)", "create view v as select * from t")
    with pytest.raises(ActionFailed, match=r"Duplicate entry.*The old rows were put back"):
        act("copy", COPY)
    assert warehouse("select * from t") == [(7, "old", 0.5, 8)]
    with pytest.raises(ActionFailed, match="has no transactions, so the rows written so far stay"):
        act("copy", {**COPY, "write": "append"})
    with pytest.raises(ActionFailed, match="has no transactions, so it may have lost old rows"):
        act("copy", {**COPY, "target": "v"})
    source("delete from t where e = 'again'")
    act("copy", COPY, atomic=True)
    finish_transactions(False)
    assert "its rows stay even if a later step fails" in act.warnings()[0]
    assert warehouse.column("select e from t") == ["new"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("write", [{}, {"write": "upsert", "key": "k"}])
def test_a_generated_column_must_come_out_as_the_source_has_it(act, source, connect, kind, write):
    source("create table t (k int, g int, e int, s text, u text)")
    source("insert into t values (1, 4, 2, 'a%', 'A%:B'), (2, null, null, null, null)")
    warehouse = connect("warehouse", kind)
    upper = "concat(upper(s), ':B')" if kind == "mariadb" else "upper(s) || ':B'"
    warehouse(
        "create table t (k int, e int check (cast(e as decimal) > 0), g int generated always as (e * (2 % 3)) stored,"
        f" s text, u varchar(9) generated always as ({upper}) stored)"
    )
    act("copy", COPY | write)
    source("update t set u = lower(u)")
    with pytest.raises(ActionFailed, match="column 'u' cannot hold 'a%:b'"):
        act("copy", COPY | write)
    source("update t set e = 3, g = 999 where k = 1")
    with pytest.raises(ActionFailed, match=r"column 'g' cannot hold '999': .* make it '6'.*allow_loss: \[g\]"):
        act("copy", COPY | write)
    assert warehouse("select e, g from t where k = 1") == [(2, 4)]
    act("copy", {**COPY, **write, "allow_loss": ["g", "u"]})
    assert warehouse("select e, g from t where k = 1") == [(3, 6)]
    assert act.warnings() == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_generated_column_that_cannot_be_compared_is_warned_of(act, source, connect, kind):
    source("create table t as select 1 k, 6 g")
    warehouse = connect("warehouse", kind)
    warehouse("create table t (k int, own int default 5, g int generated always as (k + own) stored)")
    act("copy", COPY)
    assert warehouse("select * from t") == [(1, 5, 6)]
    [warning] = act.warnings()
    assert warning.startswith("The target generates 'g', and the source's values could not be compared")
