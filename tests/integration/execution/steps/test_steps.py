import pytest

from duly.execution.preview import preview
from duly.execution.steps.progress import Fenced
from tests.support.rig import NOON, WINDOW, is_gone
from tests.support.waiting import wait_for


def step(name, then="true", **keys):
    return {"name": name, "command": f"echo {name} >> trail; {then}", **keys}


def until(name):
    return f"until [ -e {name} ]; do sleep 0.01; done"


def test_steps_run_in_order_and_hand_on_their_results(rig):
    rig.write("jobs.py", "def double(ctx, factor): return ctx.results['a'] * factor")
    steps = [
        step("a", 'echo 21 > "$DULY_OUTPUT_FILE"'),
        {"name": "b", "python": "jobs:double", "params": {"factor": 2}},
        step("c", 'cat "$DULY_RESULTS_FILE"'),
    ]
    run = rig.run(steps=steps, params={"factor": 1})
    assert run.result == {"a": 21, "b": 42, "c": None}
    assert [(line.step, line.text) for line in run.lines] == [("c", '{"a": 21, "b": 42}')]


def test_a_retry_goes_on_from_the_failed_step(rig):
    steps = [
        step("a", 'echo 1 > "$DULY_OUTPUT_FILE"'),
        step("b", "test -e mended"),
        step("c", 'cat "$DULY_RESULTS_FILE"'),
    ]
    run = rig.run(steps=steps)
    assert (*run.ending, run.outcome.message) == ("failed", "step_failed", "step b failed: exit code 1")
    assert run.states == {"a": "succeeded", "b": "failed", "c": "skipped"}
    rig.write("mended")
    assert run.again().result["a"] == 1
    assert rig.words("trail") == ["a", "b", "b", "c"]
    assert run.texts[-1] == '{"a": 1, "b": null}'


def test_a_retry_keeps_earlier_steps_positions_but_not_for_another_window(rig):
    rig.write("jobs.py", "def read(ctx): ctx.set_position('source', ctx.window.end)")
    run = rig.run({"window": WINDOW}, steps=[{"name": "a", "python": "jobs:read"}, step("b", "test -e mended")])
    assert run.outcome.positions is None
    rig.write("mended")
    assert run.again().outcome.positions == {"source": NOON}
    assert run.again(window=(WINDOW[0], NOON + 1)).outcome.positions == {"source": NOON + 1}


def test_a_forgiven_failure_lets_the_run_succeed(rig):
    run = rig.run(steps=[step("a", "false", continue_on_error=True), step("b")])
    assert (run.result, run.states) == (None, {"a": "failed", "b": "succeeded"})


def test_a_graph_runs_side_by_side_and_a_failure_stops_only_what_needs_it(rig):
    steps = [
        step("a", f"touch a; {until('b')}; false"),
        step("b", f"touch b; {until('a')}"),
        step("c", needs="b"),
        step("d", needs=["a", "c"]),
    ]
    assert rig.run(steps=steps).states == {"a": "failed", "b": "succeeded", "c": "succeeded", "d": "skipped"}


def test_no_more_steps_run_at_once_than_allowed(rig):
    run = rig.start(steps=[step(name, until("go"), needs=[]) for name in "abc"], parallel=2)
    wait_for(lambda: len(rig.words("trail")) == 2)
    assert run.states == {"a": "running", "b": "running", "c": "waiting"}
    rig.write("go")
    assert run.wait().result is None


def test_steps_inherit_the_tasks_settings(rig):
    rig.write("inner/mark")
    run = rig.run(steps=[{"name": "a", "command": "echo $A $B *", "env": {"B": 3}}], env={"A": 1, "B": 2}, cwd="inner")
    assert run.texts == ["1 3 mark"]


def test_a_bundled_task_runs_with_its_own_settings_under_a_nested_name(rig):
    rig.write("other/mark")
    steps = [{"name": "show", "command": "echo $A $DULY_PARAM_P $DULY_PARAM_Q $DULY_STEP *"}]
    rig.bundled["inner"] = rig.task(
        steps=steps, folder=str(rig.folder / "other"), env={"A": 2}, params={"p": 1, "q": 1}
    )
    rig.bundled["slow"] = rig.task(command="sleep 600", timeout="0.1s")
    run = rig.run(steps=[{"task": "inner", "params": {"q": 2}}, {"task": "slow"}], env={"A": 1})
    assert run.texts[0] == "2 1 2 inner/show mark"
    assert run.states == {"inner": "succeeded", "inner/show": "succeeded", "slow": "failed"}
    assert run.outcome.message == "step slow failed: timed out after 100ms"


def test_a_bundled_package_can_run_for_each_item(rig):
    rig.bundled["inner"] = rig.task(steps=[{"name": "show", "command": "echo $DULY_ITEM"}])
    run = rig.run(steps=[{"task": "inner", "for_each": ["x", "y"]}])
    assert sorted((line.step, line.text) for line in run.lines) == [("inner/x/show", "x"), ("inner/y/show", "y")]


def test_the_timeout_covers_all_steps_and_is_not_forgiven(rig):
    run = rig.run(steps=[step("a"), step("b", "sleep 600", continue_on_error=True)], timeout="0.5s")
    assert run.ending == ("failed", "timeout")


def test_a_cancel_ends_the_running_step_and_starts_no_other(rig):
    run = rig.start(steps=[step("a", "sleep 600"), step("b")])
    wait_for(lambda: rig.words("trail"))
    assert run.cancel().ending == ("cancelled", "by_hand")
    assert run.states == {"a": "cancelled", "b": "cancelled"}


def test_while_held_the_running_step_finishes_and_later_ones_wait(rig):
    run = rig.start(steps=[step("a", until("go")), step("b")])
    wait_for(lambda: rig.words("trail"))
    run.is_held = True
    rig.write("go")
    wait_for(lambda: rig.looks_at_hold >= 2)
    assert run.states == {"a": "succeeded", "b": "waiting"}
    run.is_held = False
    assert (run.wait().result, rig.words("trail")) == (None, ["a", "b"])


def test_a_fenced_write_ends_the_other_steps(rig):
    run = rig.prepare(steps=[step("a", "echo $$ > pid; sleep 600", needs=[]), step("b", until("pid"))])
    run.fence = lambda parts: any(part.state == "succeeded" for part in parts)
    with pytest.raises(Fenced):
        run.again()
    assert is_gone(rig.pid("pid"))


def test_all_steps_share_one_allowance_of_output(rig):
    run = rig.run(steps=[step(name, "seq 8000") for name in "abc"])
    assert len(run.lines) == 10_001
    assert (run.lines[0][1:3], run.lines[-1][1:3]) == (("1", "a"), ("8000", "c"))


def test_a_preview_tells_what_would_happen_and_does_none_of_it(rig):
    rig.write("in/a.csv")
    steps = [
        {"name": "load", "command": "touch ran", "for_each": "in/*.csv"},
        {"name": "clear", "files": {"action": "delete", "folder": "in"}},
    ]
    run = rig.prepare(steps=steps)
    assert preview(run.task, run.job(), rig.launcher, {}) == [
        "step load:",
        "  1 item: in/a.csv",
        f"  run touch ran (in {rig.folder})",
        "step clear:",
        f"  delete {rig.folder}/in/a.csv",
    ]
    assert [path.name for path in rig.folder.rglob("*")] == ["in", "a.csv"]
