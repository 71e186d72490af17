"""What follows from a warning or a skip, and which failures are retried."""

import pytest

import duly
from duly.errors import InvalidDefinition
from tests.support.command_line import Duly
from tests.support.triggers import alerted

USUAL = {3: "skipped", 24: "warning"}
EXITS = {"command": "exit $DULY_PARAM_CODE", "exit_codes": USUAL}
AFTER = {"schedule": {"event": {"type": "succeeded", "tasks": "job"}}}


def run_with(world, code):
    run = world.run("job", params={"code": code})
    return world.work(really=True), world.show_run(run.id)


def test_a_warning_is_a_success_that_wakes_nobody(world):
    world.save(job=EXITS, after=AFTER)
    ran, run = run_with(world, 24)
    assert (ran, run.state, run.reason, run.exit_code) == (["job", "after"], "succeeded", "warning", 24)
    assert (alerted(world), world.report().needs_attention) == ([], [])
    assert [item.task for item in world.report().warnings] == ["job"]


def test_a_warning_alerts_if_asked_and_may_be_a_recovery(world):
    world.save(job={**EXITS, "notify": {"on": ["warning", "recovery"]}})
    for code in 0, 24, 1, 24:
        run_with(world, code)
    assert alerted(world) == ["job succeeded with a warning", "job has recovered"]
    assert all(alert.cause.endswith("with a warning: exit code 24") for alert in world.alerts())


def test_a_skip_starts_nothing_moves_nothing_and_is_not_retried(world):
    world.save(job={**EXITS, "window": {"start": "*-1h"}, "retries": 3}, after=AFTER)
    _, first = run_with(world, 0)
    ran, run = run_with(world.after("1h"), 3)
    assert (ran, run.state, run.reason, run.attempt) == (["job"], "skipped", "exit_code", 1)
    assert (alerted(world), world.report().needs_attention, world.report().warnings) == ([], [], [])
    assert run_with(world.after("1h"), 0)[1].window_start == first.window_end


@pytest.mark.parametrize(
    ("code", "words"), [(24, ", with a warning: exit code 24."), (3, "its job found nothing to do (exit code 3).")]
)
def test_why_explains_a_warning_and_a_skip(sqlite_world, code, words):
    sqlite_world.save(job=EXITS)
    run_with(sqlite_world, code)
    assert words in sqlite_world.why("job").text


def test_scheduled_skips_each_keep_their_log(world):
    world.save(job={"command": "echo looked; exit 3", "exit_codes": USUAL, "schedule": "every 1m"})
    for _ in range(3):
        world.work(really=True)
        world.after("1m")
    assert {(run.state, run.count) for run in world.runs("job")} == {("skipped", 1)}
    assert [line.text for line in world.logs("job")].count("looked") == len(world.runs("job")) >= 3


@pytest.mark.parametrize(
    ("failure", "state"),
    [
        ({"exit_code": 75}, "queued"),
        ({"exit_code": 1}, "failed"),
        ({"reason": "timeout", "exit_code": None}, "queued"),
        ({"reason": "worker_lost", "exit_code": None}, "failed"),
        ({"reason": "crashed", "exit_code": 75}, "failed"),
    ],
)
def test_only_what_on_lists_is_retried(world, failure, state):
    world.save(job={"retries": {"count": 3, "on": ["75", "Timeout"]}})
    run = world.run("job")
    world.finish(world.claim(), "failed", **failure)
    assert (world.show_run(run.id).state, alerted(world)) == (state, ["job failed"] if state == "failed" else [])


def test_the_keys_survive_an_export_and_defaults_merge_by_code(sqlite_world, tmp_path):
    (path := tmp_path / "tasks.yaml").write_text("""
        defaults: {exit_codes: {24: warning, 3: skipped}, pipefail: true}
        tasks:
          job: {command: x, exit_codes: {3: Failed}, retries: {count: 1, on: [75, timeout]}}
          call: {http: "http://localhost/"}
    """)
    sqlite_world.apply(path)
    assert sqlite_world.show("job").definition["exit_codes"] == {"24": "warning", "3": "failed"}
    assert sqlite_world.show("call").definition.keys().isdisjoint({"exit_codes", "pipefail"})
    for format in "yaml", "json", "csv":
        assert sqlite_world.import_text(sqlite_world.export(format=format), format, overwrite=True).changes == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"exit_codes": {256: "warning"}}, "'256' is not an exit code"),
        ({"exit_codes": {"1-3": "warning"}}, "'1-3' is not an exit code"),
        ({"exit_codes": {1: "warnng"}}, "Did you mean 'warning'"),
        ({"retries": {"count": 1, "on": ["timout"]}}, "Did you mean 'timeout'"),
        ({"retries": {"count": 1, "on": [True]}}, "is not an exit code"),
        ({"command": None, "http": "http://localhost/", "exit_codes": USUAL}, "'http' has no exit code"),
        ({"command": None, "python": "a:b", "pipefail": True}, "'pipefail' is for a command only"),
        (
            {
                "command": None,
                "atomic": True,
                "steps": [{"name": "a", "command": "x", "undo": {"command": "y"}, "retries": 1}],
            },
            "repeated without being undone",
        ),
    ],
)
def test_a_mistake_is_refused_on_saving(sqlite_world, keys, message):
    with pytest.raises(InvalidDefinition, match=message):
        sqlite_world.define({"tasks": {"job": {"command": "x", **keys}}})


def test_validate_points_out_each_pipeline_for_which_pipefail_is_not_given(sqlite_world, tmp_path):
    (path := tmp_path / "tasks.yaml").write_text("""tasks:
      dump: {command: pg_dump shop | gzip > shop.gz}
      far: {ssh: {host: db, command: a | b}}
      parts:
        steps:
          - {name: decided, command: a | b, pipefail: false}
          - {name: open, command: x=$(a | b)}
      set: {command: a | b, pipefail: true}
      own: {command: set -o pipefail; a | b}
      none: {command: "a || grep 'x|y' \\"|\\" \\\\| >| f # a | b"}
      case: {command: "case $x in a|b) y;; c|d) z;; esac"}
      list: {command: [echo, "|"]}
    """)
    hints = sqlite_world.validate(path).warnings
    assert [hint.removeprefix(f"{path}:").partition(": this pipeline")[0] for hint in hints] == [
        "2: tasks.dump.command",
        "3: tasks.far.ssh",
        "7: tasks.parts.steps.1.command",
    ]


def test_run_wait_exits_with_0_unless_the_job_failed(tmp_path):
    command = Duly(tmp_path)
    (path := tmp_path / "tasks.toml").write_text(
        'tasks.job = {command = "exit $DULY_PARAM_CODE", exit_codes = {3 = "skipped", 24 = "warning"}}'
    )
    command("apply", path)
    for code, status, said in (24, 0, "(warning): exit code 24"), (3, 0, "was skipped"), (1, 1, "failed"):
        assert said in command("run", "job", "--wait", "-p", f"code={code}", status=status).stderr


def test_a_declared_task_takes_exit_codes_and_a_test_sees_its_warning():
    scheduler = duly.Scheduler("sqlite://")

    @scheduler.task(exit_codes={3: "skipped"}, isolation="thread")
    def job(ctx):
        ctx.warn("odd")
        raise SystemExit(3)

    with pytest.raises(SystemExit):
        job(ctx := duly.testing.context())
    assert ctx.logged == [("warning", "odd")]
    with duly.testing.simulate(scheduler) as simulation:
        run = scheduler.run(job)
        simulation.advance("1s")
        assert scheduler.show_run(run.id).state == "skipped"
