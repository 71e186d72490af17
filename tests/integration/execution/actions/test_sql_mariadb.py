import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from duly.execution.actions.dispatch import finish_transactions
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.run import query_items


def sql(run, **more):
    return "sql", {"connection": "plant", "run": run, **more}


@pytest.fixture
def plant(connect):
    database = connect("plant", "mariadb")
    database("create table bits (a int, b varchar(3))", "insert into bits (a) values (1)")
    return database


@pytest.mark.parametrize("scheme", ["mysql", "mariadb", "mariadb+pymysql"])
def test_a_url_needs_no_driver(act, plant, scheme):
    act.connections["plant"] = act.connections["plant"].replace("mysql+pymysql", scheme)
    act(*sql("insert into bits (a) values (2) # ; delete from bits"))
    act("copy", {"from": "plant", "to": "plant", "query": "select a / 4 as part from bits", "target": "parts"})
    assert plant.column("select part from parts order by 1") == [0.25, 0.5]


def test_comments_and_quotes_hide_what_they_hold(act, plant):
    script = r"""
        # disabled: select 2; delete from bits; don't use :nothing
        -- also; delete from bits;
        /* and; delete from bits; /* */
        /*!40101 set @kept = 5 */; /*M!100100 set @kept = @kept + 1 */;
        select 1--1 as `a;`, 'it\'s; #' as b, "\"; %" as c, @kept as d # ; delete from bits
    """
    assert act(*sql(script)) == [{"a;": 2, "b": "it's; #", "c": '"; %', "d": 6}]
    assert plant.column("select a from bits") == [1]


def test_a_backslash_is_read_as_the_server_reads_it(act, plant):
    script = r"select 'C:\' as a, '; delete from bits; -- ' as b"
    expected = [{"a": "C:\\", "b": "; delete from bits; -- "}]
    assert act(*sql(f"set sql_mode = 'NO_BACKSLASH_ESCAPES'; {script}")) == expected
    act.connections["plant"] += "?init_command=set sql_mode%3DNO_BACKSLASH_ESCAPES"
    assert act(*sql(script)) == expected


BODIES = [
    "begin declare n int default 0; l: loop set n = n + 1; if n > 1 then leave l; end if; end loop l; {}; end",
    "if (select if(1, 1, 0)) then {}; elseif if(0, 1, 0) then do 1; else do 2; end if",
    "case when if(1, 1, 0) then {}; else begin end; end case",
    "for i in 1..1 do {}; end for",
    "repeat do repeat('a', 2); {}; until case when 1 then 1 end end repeat",
    "while (select count(*) from bits) < 2 do {}; end while",
    "begin select begin, end into @a, @b from (select 1 as begin, 2 as end) t; drop table if exists x; {}; end",
    "begin declare continue handler for not found begin end; if case 1 when 1 then 1 end then {}; end if; end",
]


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize(
    "form", ["{};", "DELIMITER $$\n{}$$\ndelimiter ;\n", "delimiter //\n{} // -- x\nDELIMITER ;\n"]
)
def test_a_procedure_is_one_statement(act, plant, body, form):
    create = "create definer = current_user procedure p() " + body.format("insert into bits (a) values (2)")
    assert act(*sql(form.format(create) + "call p(); select sum(a) as a from bits")) == [{"a": 3}]


def test_triggers_events_and_bare_blocks_are_one_statement_each(act, plant):
    script = """
        create trigger t before insert on bits for each row if new.a > 5 then set new.a = 5; end if;
        create event e on schedule every 1 day disable do begin delete from bits; do 1; end;
        create table event (begin int, end int);
        begin not atomic insert into bits (a) values (9); do 1; end;
        if 1 then insert into bits (a) values (2); end if;
    """
    act(*sql(script))
    assert plant.column("select a from bits") == [1, 5, 2]


def test_a_dump_runs_as_it_is(act, plant, connect, mariadb, tmp_path):
    plant(
        r"insert into bits values (2, '\';:')",
        "create trigger t before insert on bits for each row begin set new.a = 7; do 1; end",
        "create procedure p() begin select 'a;'; select count(*) as n from bits; end",
    )
    server = ["--no-defaults", "-h127.0.0.1", f"-P{mariadb.port}", "-uroot"]
    dump = ["mariadb-dump", *server, "--routines", sa.make_url(plant.url).database]
    (tmp_path / "dump.sql").write_bytes(subprocess.run(dump, capture_output=True, check=True).stdout)
    other = connect("other", "mariadb")
    act("sql", {"connection": "other", "file": "dump.sql"})
    other("insert into bits (a) values (3)")
    assert other("select * from bits") == [(1, None), (2, "';:"), (7, None)]
    assert act("sql", {"connection": "other", "run": "call p()"}) == [{"n": 3}]


def test_a_procedure_that_fails_after_its_first_result_fails_the_action(act, plant):
    plant(
        "create procedure p() begin delete from bits; select 1; signal sqlstate '45000' set message_text = 'no!'; end"
    )
    with pytest.raises(ActionFailed, match="no!"):
        act(*sql("call p()"))
    assert plant.column("select a from bits") == [1]


def test_a_failure_says_what_the_server_has_committed(act, plant):
    with pytest.raises(ActionFailed) as failure:
        act(*sql("delete from bits; nonsense"))
    assert ("stay" in str(failure.value), plant.column("select a from bits")) == (False, [1])
    with pytest.raises(ActionFailed, match="committed at the CREATE on line 2, and what was done until then stays"):
        act(*sql("delete from bits;\ncreate table t (a int) engine myisam; insert into bits (a) values (2); nonsense"))
    assert plant("select a from bits") == []
    with pytest.raises(ActionFailed, match="MyISAM, stay"):
        act(*sql("insert into t values (1); nonsense"))


def test_an_atomic_run_refuses_what_would_commit_it(act, plant):
    plant("create procedure p() commit")
    act(*sql("delete from bits"), atomic=True)
    with pytest.raises(ActionFailed, match="TRUNCATE on line 1 makes this server commit"):
        act(*sql("truncate bits"), atomic=True)
    finish_transactions(False)
    assert plant.column("select a from bits") == [1]
    with pytest.raises(ActionFailed, match="ended the transaction of this atomic run"):
        act(*sql("call p()"), atomic=True)


@pytest.mark.parametrize(
    "script",
    [
        "insert into bits (b) values ('long')",
        "set sql_mode = ''; insert into bits (b) values ('long')",
        "set sql_mode = ''; update bits set a = 1e20",
        "set group_concat_max_len = 4; select group_concat(seq) from seq_1_to_9",
    ],
)
def test_a_value_that_the_server_would_change_fails_the_action(act, plant, script):
    act.connections["plant"] += "?init_command=set sql_mode%3D''"
    with pytest.raises(ActionFailed, match=r"too long|changed a value"):
        act(*sql(script))
    assert plant("select * from bits") == [(1, None)]


def test_a_loss_that_the_statement_asks_for_is_logged(act, plant):
    assert act(*sql("insert ignore into bits (b) values ('long'); select max(b) as b from bits")) == [{"b": "lon"}]
    assert act.warnings() == ["plant, statement 1: Data truncated for column 'b' at row 1"]


def test_values_are_exact_in_a_result(act, plant):
    query = "select time '12:34:56' a, time '-838:00:00.5' b, 1.000000000000000001 c, cast('0000-00-00' as date) d"
    assert act(*sql(query)) == [
        {"a": "12:34:56", "b": "-838:00:00.500000", "c": "1.000000000000000001", "d": "0000-00-00"}
    ]


@pytest.mark.parametrize(
    ("window", "inside"),
    [
        (("2027-01-05T09:00Z", "2027-01-05T10:00Z"), [1]),
        (("2027-03-27T23:00Z", "2027-03-28T22:00Z"), [3, 4]),  # a local day of 23 hours
        (("2027-10-30T22:00Z", "2027-10-31T23:00Z"), [6]),  # and one of 25
    ],
)
@pytest.mark.parametrize("column", ["ts", "local"])
def test_a_window_finds_its_rows_on_a_server_in_another_zone(act, plant, window, inside, column):
    plant(
        "create table t (id int, ts timestamp null, local datetime)",
        """insert into t values
        (1, '2027-01-05 09:30', '2027-01-05 10:30'), (2, '2027-01-05 10:30', '2027-01-05 11:30'),
        (3, '2027-03-27 23:00', '2027-03-28 00:00'), (4, '2027-03-28 21:30', '2027-03-28 23:30'),
        (5, '2027-03-28 22:00', '2027-03-29 00:00'), (6, '2027-10-31 22:30', '2027-10-31 23:30'),
        (7, '2027-10-31 23:00', '2027-11-01 00:00')""",
    )
    query = f"select id from t where {column} >= :window_start and t.`{column}` < :window_end order by id"
    facts = {"window": window, "timezone": "Europe/Berlin"}
    assert [row["id"] for row in act(*sql(query), **facts)] == inside
    assert query_items("plant", query, act.context(**facts)) == inside


@pytest.fixture(params=["without zone tables", "with zone tables"])
def any_server(request, mariadb):
    if request.param == "with zone tables":
        convert = ["mariadb-tzinfo-to-sql", "/usr/share/zoneinfo/Europe/Paris", "Europe/Paris"]
        client = ["mariadb", "--no-defaults", "-h127.0.0.1", f"-P{mariadb.port}", "-uroot", "mysql"]
        subprocess.run(client, input=subprocess.run(convert, capture_output=True, check=True).stdout, check=True)
        return "Europe/Paris"  # the server never forgets a zone, so the other tests keep to Berlin
    return "Europe/Berlin"


def test_windows_through_the_repeated_hour_each_find_their_own_rows(act, plant, any_server):
    edges = [datetime(2027, 10, 30, 23, 30, tzinfo=UTC) + timedelta(minutes=30 * number) for number in range(7)]
    rows = ", ".join(f"({number}, '{edge:%F %T}')" for number, edge in enumerate(edges))
    plant("create table t (id int, ts timestamp null, key (ts))", f"insert into t values {rows}")
    query = "select id from t where :window_start <= t.ts and ts < :window_end"
    for number in range(6):
        window = (edges[number].isoformat(), edges[number + 1].isoformat())
        assert act(*sql(query), window=window, timezone=any_server) == [{"id": number}]


def test_a_bound_that_could_be_an_hour_off_is_refused(act, plant):
    plant("create table t (ts timestamp null)")
    facts = {"window": ("2027-03-27T23:00Z", "2027-03-28T22:00Z"), "timezone": "Europe/Berlin"}
    with pytest.raises(ActionFailed, match="mariadb-tzinfo-to-sql"):
        act(*sql("insert into t values (:window_start), (:window_end)"), **facts)


def test_a_check_works_here_too(act, plant):
    with pytest.raises(ActionFailed, match="found 1 row"):
        act(*sql("select * from bits", expect="no_rows"))
