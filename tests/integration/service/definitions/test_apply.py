from datetime import timedelta

import pytest
import sqlalchemy as sa

from duly.errors import Forbidden, InvalidDefinition, NotFound, Refused
from duly.model.permissions import Actor
from duly.store.tables import whole_schema

FILE = """\
defaults: {timezone: UTC}
connections:
  warehouse: "${env:WAREHOUSE_URL}"
tasks:
  backup: {command: echo backup, schedule: "0 2 * * *"}
  totals: {sql: {connection: warehouse, run: select 1}}
"""


@pytest.fixture
def file(tmp_path):
    def write(text, name="tasks.yaml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def contents(world):
    with world.store.read() as tx:
        return {
            table.name: sorted(map(repr, tx.execute(sa.select(table)).all())) for table in whole_schema().sorted_tables
        }


def changes(applied):
    return [(change.action, change.name) for change in applied.changes]


def test_applying_an_unchanged_file_changes_nothing_at_all(world, file):
    assert changes(world.apply(file(FILE))) == [("add", "warehouse"), ("add", "backup"), ("add", "totals")]
    before = contents(world.after("1h"))
    assert (world.apply(file(FILE)).unchanged, contents(world)) == (3, before)


def test_a_dry_run_shows_the_diff_and_how_the_times_move_and_changes_nothing(world, file):
    world.apply(file(FILE))
    before = contents(world)
    (change,) = world.apply(file(FILE.replace("0 2 *", "0 4 *")), dry_run=True).changes
    assert [line[0] for line in change.diff.splitlines() if "* * *" in line] == ["-", "+"]
    assert ([at.hour for at in change.times_before], [at.hour for at in change.times_after]) == ([2] * 3, [4] * 3)
    assert contents(world) == before


def test_every_fault_is_reported_at_once_and_nothing_changes(world, file):
    before = contents(world)
    more = "  a: {comand: x}\n  b: {command: x, schedule: '0 0 31 2 *'}\n  c: {sql: {connection: warehose, run: x}}\n"
    with pytest.raises(InvalidDefinition) as refused:
        world.apply(file(FILE + more))
    assert [problem.line for problem in refused.value.problems] == [7, 8, 9]
    for words in ("Did you mean 'command'", "is never due", "Did you mean 'warehouse'"):
        assert words in str(refused.value)
    assert contents(world) == before


@pytest.mark.slow
def test_a_secret_is_never_stored(world, file, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", "postgresql+nodriver://user:hunter2-secret@nowhere/db")
    world.apply(file(FILE))
    run = world.run("totals")
    world.work(really=True)
    assert world.show_run(run.id).state == "failed"
    assert "hunter2-secret" not in str(contents(world))


def test_prune_touches_only_the_named_files_definitions(world, file):
    world.apply(file(FILE), file("tasks: {other: {command: 'true'}}", "other.yaml"))
    queued = world.run("backup")
    smaller = file("tasks: {new: {command: 'true'}}")
    assert changes(world.apply(smaller)) == [("add", "new")]
    assert sorted(changes(world.apply(smaller, prune=True))) == [
        ("remove", n) for n in ("backup", "totals", "warehouse")
    ]
    assert [task.name for task in world.tasks()] == ["new", "other"]
    assert (world.show_run(queued.id).reason, len(world.runs("backup"))) == ("removed", 1)


def test_prune_is_refused_while_another_file_depends_on_what_would_go(world, file):
    world.apply(file(FILE), file("tasks: {other: {sql: {connection: warehouse, run: select 2}}}", "other.yaml"))
    with pytest.raises(InvalidDefinition, match="connection 'warehouse' cannot be removed: task other"):
        world.apply(file("tasks: {new: {command: 'true'}}"), prune=True)


def test_replacing_what_another_source_wrote_needs_overwrite(world, file):
    world.apply(file(FILE))
    other = file("tasks: {backup: {command: echo mine}}", "other.yaml")
    with pytest.raises(InvalidDefinition, match=r"written by the file .*tasks.yaml. Pass --overwrite"):
        world.apply(other)
    world.apply(other, overwrite=True)
    assert world.show("backup").source.endswith("other.yaml")


def test_a_restart_passes_over_a_file_that_it_has_applied_and_so_reverts_nothing(world, file):
    world.apply_changed(file(FILE))
    world.unschedule("backup")
    assert world.apply_changed(file(FILE)).changes == []
    assert world.show("backup").state == "unscheduled"
    assert changes(world.apply_changed(file(FILE + "# edited\n"))) == [("change", "backup")]


def test_the_machines_zone_is_fixed_on_saving(world, file, monkeypatch):
    tasks = file("tasks: {job: {command: 'true', schedule: '0 12 * * *'}}")
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: "Asia/Tokyo")
    world.apply(tasks)
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: "America/Lima")
    assert world.apply(tasks).changes == []
    assert world.next("job", count=1).times[0].isoformat() == "2027-01-05T12:00:00+09:00"


def test_validate_asks_the_store_only_about_names_that_the_files_lack(world, file):
    uses = file("tasks: {other: {sql: {connection: warehouse, run: select 2}}}", "other.yaml")
    with pytest.raises(InvalidDefinition, match="unknown connection"):
        world.validate(uses)
    assert world.validate(uses, file(FILE)).definitions == {"task": 3, "connection": 1}
    world.apply(file(FILE))
    assert world.validate(uses).definitions == {"task": 1}


def test_saving_warns_of_short_months_and_undefined_locks(world):
    applied = world.save(job={"schedule": {"monthly": [31], "at": "06:00"}, "locks": ["db"]})
    assert len(applied.warnings) == 2
    assert "Feb" in applied.warnings[0]
    assert "capacity of 1" in applied.warnings[1]


def test_a_draft_never_runs_by_schedule_and_a_trial_leaves_no_trace(world):
    live = {"command": "echo live", "schedule": "0 11 * * *", "window": {"start": "*-1h"}}
    world.save(job=live, echo={"schedule": {"event": {"type": "succeeded", "tasks": ["job"]}}})
    world.save(draft=True, job={**live, "command": "echo draft"}, fresh={"schedule": "every 1s"})
    assert [(task.name, task.undeployed) for task in world.tasks()] == [("echo", False), ("fresh", True), ("job", True)]
    world.run("job", draft=True)
    (trial,) = world.claim()
    assert world.finish(trial).work() == []
    assert (trial.task.command, world.show("job").last_run) == ("echo draft", None)
    assert world.watermark("job").watermark == world.time("09:00")
    assert [claim.task.command for claim in world.at("11:00").tick().claim()] == ["echo live"]
    with pytest.raises(Refused, match="only a draft"):
        world.run("fresh")


def test_deploy_publishes_a_draft_and_rolls_back(world):
    world.save(job={"command": "echo one"})
    world.save(draft=True, job={"command": "echo two", "schedule": "every 1h"})
    world.deploy("job")
    assert (world.show("job").pipeline, world.show("job").undeployed, world.work()) == ("echo two", False, ["job"])
    world.deploy("job", revision=1, reason="two was wrong")
    assert (world.show("job").pipeline, world.show("job").state) == ("echo one", "unscheduled")
    newest, oldest = world.history("job")
    assert (newest.deployed, oldest.deployed, "+ command: echo two" in newest.diff) == (False, True, True)
    with pytest.raises(NotFound, match="no revision 9"):
        world.deploy("job", revision=9)
    with pytest.raises(Refused, match="no draft"):
        world.deploy("job")


def test_a_draft_cannot_change_what_live_tasks_share(world):
    world.save({"locks": {"db": {"capacity": 2}}})
    with pytest.raises(InvalidDefinition, match="only tasks have drafts"):
        world.save({"locks": {"db": {"capacity": 3}}}, draft=True)


def test_an_atomic_task_that_cannot_be_undone_is_refused_also_through_a_step(world):
    world.save(inner={"undo": {"command": "true"}}, package={"atomic": True, "steps": [{"task": "inner"}]})
    with pytest.raises(InvalidDefinition, match=r"tasks\.package.*cannot be undone"):
        world.save(inner={})


def test_people_see_and_change_only_their_projects(world):
    world.save(ours={"project": "a"}, theirs={"project": "b"})
    hidden = world.run("theirs")
    editor = world.acting_as(Actor("limited", "editor", frozenset("a")))
    assert ([task.name for task in editor.tasks()], editor.runs(), editor.pause(all=True)) == (["ours"], [], ["ours"])
    for peek in (lambda: editor.show("theirs"), lambda: editor.show_run(hidden.id), lambda: editor.runs("theirs")):
        with pytest.raises(NotFound):
            peek()
    for change in ({"theirs": {"project": "a"}}, {"ours": {"project": "b"}}):
        with pytest.raises(Forbidden):
            editor.save(**change)
    with pytest.raises(Forbidden, match="needs the role starter"):
        world.acting_as(Actor("reader", "viewer")).run("ours")


def test_a_changed_paused_key_warns_unless_the_task_is_already_so(world, file):
    def warnings(paused):
        text = f"tasks: {{job: {{command: 'true', schedule: {{every: 1h, paused: {paused}}}}}}}"
        return " ".join(world.apply(file(text)).warnings)

    assert warnings(False) == ""
    assert "so the task is not paused. To pause it: duly pause job" in warnings(True)
    world.pause("job")
    assert "so the task stays paused. To resume it: duly resume job" in warnings(False)
    assert warnings(True) == ""


def test_pruning_warns_of_a_pause_that_a_person_made(world, file):
    world.apply(file(FILE + "  spare: {command: 'true', schedule: {every: 1h, paused: true}}\n"))
    world.pause("backup")
    [warning] = world.apply(file("tasks: {other: {command: 'true'}}"), prune=True).warnings
    assert "also removes its pause: backup." in warning


RETRIED = "tasks: {job: {command: 'false', retries: {count: 3, delay: 0s}}}"


@pytest.mark.parametrize("comes_back", [False, True])
def test_a_run_whose_task_is_pruned_while_it_runs_is_not_retried(world, file, comes_back):
    world.apply(file(RETRIED))
    run = world.run("job")
    claims = world.claim()
    [warning] = world.after("1s").apply(file("tasks: {other: {command: 'true'}}"), prune=True).warnings
    assert "These tasks are running: job. Their runs go on, but end if they fail or have to wait." in warning
    if comes_back:
        world.after("1s").apply(file(RETRIED))
    assert world.finish(claims, "failed").work() == []
    assert world.show_run(run.id).state == "failed"
    lines = [line.text for line in world.logs(run=run.id)]
    assert "The job does not run again, since its task was removed." in lines


@pytest.mark.parametrize(
    "job",
    [
        "{steps: [{name: a, command: 'true'}, {name: ok, approve: 'Go on?'}, {name: b, command: 'true'}]}",
        "{command: 'true', when: {file_exists: absent, wait: 1h}}",
    ],
)
def test_a_run_whose_task_is_pruned_while_it_runs_does_not_begin_to_wait(world, file, job):
    world.apply(file(f"tasks: {{job: {job}}}"))
    run = world.run("job")
    [claim] = world.claim()
    world.after("1s").apply(file("tasks: {other: {command: 'true'}}"), prune=True)
    world.perform(claim)
    ended = world.show_run(run.id)
    assert (ended.state, ended.reason, ended.message) == ("cancelled", "removed", "The task was removed.")
    assert [step.state for step in ended.steps] in ([], ["succeeded", "cancelled", "cancelled"])
    world.after("1s").apply(file(RETRIED))
    world.run("job")
    assert world.work() == ["job"]


def test_the_failure_of_a_pruned_task_does_not_count_against_a_new_one_of_its_name(world, file):
    world.apply(file(RETRIED))
    run = world.run("job")
    claims = world.claim()
    world.after("1s").apply(file("tasks: {other: {command: 'true'}}"), prune=True)
    world.after("1s").apply(file(RETRIED))
    world.after("1s").finish(claims, "failed")
    report, why = world.report(), world.why("job")
    assert report.needs_attention == []
    assert [(it.text, it.command) for it in report.warnings] == [
        ("An earlier task named job failed 1 time, and has been deleted since.", f"duly show --run {run.id}")
    ]
    assert "It belongs to an earlier task of this name, which was deleted." in why.text
    assert "retry" not in (why.command or "")


def test_an_edit_after_the_clock_went_back_keeps_its_retries(world, file):
    world.apply(file(RETRIED))
    world.after(timedelta(hours=-1)).apply(file(RETRIED.replace("count: 3", "count: 1")))
    world.run("job")
    assert world.work("failed") == ["job"] * 2


def test_a_task_that_was_pruned_and_added_again_retries_its_new_runs(world, file):
    world.apply(file(RETRIED))
    world.after("1s").apply(file("tasks: {other: {command: 'true'}}"), prune=True)
    world.after("1s").apply(file(RETRIED))
    world.run("job")
    assert world.work("failed") == ["job"] * 4


def test_a_draft_that_was_never_deployed_is_retried(world):
    world.save(draft=True, job={"retries": {"count": 1, "delay": "0s"}})
    world.after("1s").run("job", draft=True)
    assert world.work("failed") == ["job"] * 2
    world.after("1s").deploy("job")
    world.run("job")
    assert world.work("failed") == ["job"] * 2
