import pytest
import sqlalchemy as sa

from duly.execution.job import STALE
from duly.execution.steps.progress import Fenced
from duly.model.tasks.atomic import why_not_atomic
from tests.support.rig import WINDOW, is_gone
from tests.support.waiting import wait_for


def step(name, then="true", undo="true", **keys):
    undoing = {"command": f"{undo} && echo -{name}$DULY_ITEM >> trail"}
    return {"name": name, "command": f"echo {name}$DULY_ITEM >> trail; {then}", "undo": undoing, **keys}


def insert(name, value, connection="db", **keys):
    return {"name": name, "sql": {"connection": connection, "run": f"insert into t values ({value})"}, **keys}


@pytest.fixture
def database(rig, database_url):
    """Runs a statement beside the task, and gives the first column of its rows."""
    rig.connections["db"] = database_url
    engine = sa.create_engine(database_url.replace("postgresql://", "postgresql+psycopg://"), poolclass=sa.NullPool)

    def execute(statement="select n from t order by n"):
        with engine.begin() as connection:
            answer = connection.exec_driver_sql(statement)
            return answer.scalars().all() if answer.returns_rows else None

    execute("create table t (n integer primary key)")
    return execute


def lose_worker(run, when):
    run.fence = when
    with pytest.raises(Fenced):
        run.again()
    run.fence = lambda change: False


def ending_of(name):
    return lambda parts: isinstance(parts, list) and any(part.step == name and part.ended_at for part in parts)


def sure_commit(note):
    return isinstance(note, dict) and note.get("is_sure")


def test_a_failure_undoes_in_reverse_order_and_a_retry_begins_anew(rig):
    run = rig.run(atomic=True, steps=[step("a"), step("b", "test -e mended"), step("c")])
    assert (run.ending, run.states) == (("failed", "step_failed"), {"a": "undone", "b": "undone", "c": "skipped"})
    rig.write("mended")
    assert run.again().result is None
    assert rig.words("trail") == ["a", "b", "-b", "-a", "a", "b", "c"]


def test_items_are_undone_and_none_of_their_positions_moves(rig):
    work = step("x", '[ "$DULY_ITEM" != 2 ]', for_each={"items": [1, 2, 3], "parallel": 1})
    del work["name"]
    run = rig.run({"window": WINDOW}, atomic=True, **work)
    assert (run.outcome.reason, run.outcome.positions) == ("items_failed", None)
    assert rig.words("trail") == ["x1", "x2", "-x2", "-x1"]


def test_an_item_that_had_nothing_left_to_read_is_not_undone(rig):
    facts = {"window": WINDOW, "positions": {"x/1": WINDOW[1]}}
    rig.run(facts, atomic=True, steps=[step("x", "false", for_each=[1, 2])])
    assert rig.words("trail") == ["x2", "-x2"]


def test_a_single_action_is_undone(rig):
    assert rig.run(atomic=True, command="touch made; false", undo={"command": "rm made"}).outcome.reason == "exit_code"
    assert not (rig.folder / "made").exists()


def test_an_undo_sees_the_result_of_its_step(rig):
    steps = [step("a", 'echo 7 > "$DULY_OUTPUT_FILE"', undo='cat "$DULY_RESULTS_FILE"'), step("b", "false")]
    assert '{"a": 7, "b": null}' in rig.run(atomic=True, steps=steps).texts


def test_a_cancel_and_a_timeout_undo_too(rig):
    steps = [step("a"), step("b", "sleep 600")]
    run = rig.start(atomic=True, steps=steps)
    wait_for(lambda: "b" in rig.words("trail"))
    assert run.cancel().ending == ("cancelled", "by_hand")
    assert rig.run(atomic=True, steps=steps, timeout="1s").ending == ("failed", "timeout")
    assert rig.words("trail") == ["a", "b", "-b", "-a"] * 2


def test_a_failed_undo_has_its_own_reason_and_is_finished_before_any_new_work(rig):
    run = rig.run(atomic=True, steps=[step("a"), step("b", undo="test -e mended"), step("c", "test -e mended")])
    assert (run.outcome.reason, run.states) == ("undo_failed", {"a": "undone", "b": "undo_failed", "c": "undone"})
    assert "step b" in run.outcome.message
    assert run.again().outcome.reason == "undo_failed"
    rig.write("mended")
    assert run.again().result is None
    assert rig.words("trail") == ["a", "b", "c", "-c", "-a", "-b", "a", "b", "c"]


def test_a_fenced_worker_undoes_nothing_and_its_successor_undoes_the_interrupted_step_too(rig):
    run = rig.prepare(atomic=True, steps=[step("a"), step("b"), step("c")])
    lose_worker(run, ending_of("b"))
    assert rig.words("trail") == ["a", "b"]
    for _ in range(2):
        assert run.again(undo_only=True).ending == ("failed", "worker_lost")
        assert rig.words("trail") == ["a", "b", "-b", "-a"]


def test_a_worker_that_learns_it_is_stale_ends_its_undo(rig):
    run = rig.start(atomic=True, steps=[step("a"), step("b", "false", undo="echo $$ > pid; sleep 600")])
    pid = rig.pid("pid")
    run.is_fenced = True
    run.stop.request(STALE)
    with pytest.raises(Fenced):
        run.wait()
    assert (is_gone(pid), rig.words("trail")) == (True, ["a", "b"])


def test_bundled_tasks_are_undone_by_their_own_undos_or_by_the_steps(rig):
    rig.bundled["inner"] = rig.task(steps=[step("a"), step("b")])
    whole = {"name": "again", "task": "inner", "undo": {"command": "echo -both >> trail"}}
    rig.run(atomic=True, steps=[{"task": "inner"}, whole, step("c", "false")])
    assert rig.words("trail") == ["a", "b", "a", "b", "c", "-c", "-both", "-b", "-a"]


def test_files_come_back_on_failure_and_leave_no_trash_on_success(rig):
    rig.write("in/a.csv")
    steps = [{"name": "clear", "files": {"action": "delete", "folder": "in"}}, step("b", "test -e mended")]
    run = rig.run(atomic=True, steps=steps)
    assert [path.name for path in (rig.folder / "in").iterdir()] == ["a.csv"]
    rig.write("mended")
    assert run.again().outcome.state == "succeeded"
    assert not list((rig.folder / "in").iterdir())


@pytest.mark.slow
def test_sql_steps_and_items_share_one_transaction(rig, database):
    copies = insert("more", ":item + 10", for_each={"connection": "db", "query": "select n from t"})
    run = rig.run(atomic=True, steps=[insert("first", ":item", for_each=[1, 2]), copies, step("b", "test -e mended")])
    assert (run.outcome.message, database()) == ("step b failed: exit code 1", [])
    rig.write("mended")
    assert (run.again().outcome.state, database()) == ("succeeded", [1, 2, 11, 12])
    assert (run.outcome.measures.rows_read, run.outcome.measures.rows_written) == (None, 4)


@pytest.mark.slow
def test_a_cancel_rolls_back_and_frees_the_database(rig, database):
    run = rig.start(atomic=True, steps=[insert("a", 1), step("b", "sleep 600")])
    wait_for(lambda: rig.words("trail"))
    run.cancel()
    database("insert into t values (1)")
    assert (database(), run.states) == ([1], {"a": "undone", "b": "undone"})


@pytest.mark.slow
def test_sql_with_an_undo_takes_effect_at_once(rig, database):
    undo = {"sql": {"connection": "db", "run": "delete from t"}}
    run = rig.start(atomic=True, steps=[insert("a", 1, undo=undo), step("b", "sleep 600")])
    wait_for(lambda: database() == [1])
    run.cancel()
    assert database() == []


def test_a_commit_that_is_refused_undoes_the_rest(rig, postgres_url):
    create = "create table t (n integer unique deferrable initially deferred)"
    steps = [step("a"), {"name": "b", "sql": {"connection": "db", "run": [create, "insert into t values (1), (1)"]}}]
    rig.connections["db"] = postgres_url
    run = rig.run(atomic=True, steps=steps)
    assert "the commit failed: duplicate key" in run.outcome.message
    assert rig.words("trail") == ["a", "-a"]


@pytest.mark.slow
def test_a_worker_lost_after_the_decision_leaves_a_success(rig, database):
    run = rig.run(atomic=True, steps=[insert("a", 1), step("b", 'echo 7 > "$DULY_OUTPUT_FILE"')])
    assert run.again(undo_only=True).result == {"a": None, "b": 7}
    assert (database(), rig.words("trail")) == ([1], ["b"])


@pytest.mark.slow
def test_a_worker_lost_between_the_commit_and_its_record_never_causes_a_wrong_undo(rig, database, database_url):
    run = rig.prepare(atomic=True, steps=[insert("a", 1), step("b")])
    lose_worker(run, sure_commit)
    run.again()
    assert run.ending == (("succeeded", None) if "postgresql" in database_url else ("failed", "undo_failed"))
    assert (database(), rig.words("trail")) == ([1], ["b"])


def test_a_worker_lost_just_before_the_commit_is_undone_on_postgresql(rig, postgres_url):
    rig.connections["db"] = postgres_url
    steps = [step("a"), {"name": "b", "sql": {"connection": "db", "run": "create table t (n integer)"}}]
    run = rig.prepare(atomic=True, steps=steps)

    def written_then_lost(note):
        if isinstance(note, dict):
            run.notes["duly:commit"] = note
        return isinstance(note, dict)

    lose_worker(run, written_then_lost)
    assert run.again().result is None
    assert rig.words("trail") == ["a", "-a", "a"]


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ([step("a"), insert("b", 1), {"name": "c", "http": "http://localhost/"}], None),
        ([insert("a", 1), insert("b", 1, "other", undo={"command": "true"})], None),
        ([{"task": "bare", "undo": {"command": "true"}}], None),
        ([{"name": "a", "command": "true"}], "step 'a' cannot be undone"),
        ([{"task": "bare"}], "step 'bare/inner' cannot be undone"),
        ([insert("a", 1), insert("b", 1, "other")], "cannot cover db and other"),
        ([step("a", continue_on_error=True)], "continue_on_error"),
    ],
)
def test_what_cannot_be_undone_is_refused(rig, steps, fault):
    bundled = {"bare": rig.task(steps=[{"name": "inner", "command": "true"}])}
    faults = why_not_atomic(rig.task(atomic=True, steps=steps), bundled)
    assert [fault in each for each in faults] == ([True] if fault else [])


def test_a_plain_task_cannot_bundle_an_atomic_one(rig):
    rig.bundled["inner"] = rig.task(atomic=True, steps=[step("a")])
    run = rig.run(steps=[{"task": "inner"}])
    assert "Make this task atomic too" in run.outcome.message
    assert rig.words("trail") == []
