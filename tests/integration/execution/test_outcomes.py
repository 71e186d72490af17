"""Exit codes, warnings, skips and pipefail, in real commands and functions."""

import shutil

import pytest

from duly.execution.actions.command import pipefail
from duly.model.tasks.retries import Retries
from tests.support.rig import NOON, WINDOW
from tests.support.waiting import wait_for

CODES = {0: "failed", 1: "succeeded", 3: "skipped", 24: "warning"}
MEANINGS = [
    (0, "failed", "exit_code"),
    (1, "succeeded", None),
    (2, "failed", "exit_code"),
    (3, "skipped", "exit_code"),
    (24, "succeeded", "warning"),
]
USUAL = {3: "skipped", 24: "warning"}
SKIPPED, WARNED = ("skipped", "exit_code"), ("succeeded", "warning")
isolations = pytest.mark.parametrize("isolation", ["process", "thread"])


def step(name, code=0, **keys):
    return {"name": name, "command": f"echo {name} >> trail; exit {code}", **keys}


@pytest.fixture
def function(rig, request):
    """Write a function's body. Each test has a module of its own, as threads share this process's modules."""
    module = "jobs_" + "".join(filter(str.isalnum, request.node.name))

    def write(body):
        rig.write(f"{module}.py", f"import sys, duly\ndef job(ctx): {body}")
        return f"{module}:job"

    return write


@pytest.mark.parametrize(("code", "state", "reason"), MEANINGS)
def test_a_commands_exit_code_means_what_the_task_says(rig, code, state, reason):
    run = rig.run(command=f"echo 7 > $DULY_OUTPUT_FILE; echo why >&2; exit {code}", exit_codes=CODES)
    assert (*run.ending, run.outcome.exit_code, run.outcome.result) == (state, reason, code, 7)
    assert run.outcome.message == (reason and f"exit code {code}: why")


@isolations
def test_sys_exit_is_an_exit_code_and_keeps_a_position_only_with_a_success(rig, function, isolation):
    job = function("ctx.set_position('at', ctx.window.end); sys.exit(ctx.params['code'])")
    for code, state, reason in MEANINGS:
        facts = {"window": WINDOW, "acquire_positions": dict}
        run = rig.run(facts, python=job, params={"code": code}, exit_codes=CODES, isolation=isolation)
        assert (*run.ending, run.outcome.exit_code) == (state, reason, code)
        assert run.outcome.positions == ({"at": NOON} if state == "succeeded" else None)


def test_no_meaning_hides_a_bad_result_a_signal_or_a_timeout(rig):
    lenient = {"exit_codes": dict.fromkeys(range(256), "succeeded")}
    assert rig.run(command="echo { > $DULY_OUTPUT_FILE; exit 1", **lenient).ending == ("failed", "bad_result")
    assert rig.run(command="kill -9 $$", **lenient).ending == ("failed", "crashed")
    slow = "trap 'exit 1' TERM; sleep 60 & wait"
    assert rig.run(command=slow, timeout="0.3s", **lenient).ending == ("failed", "timeout")


def test_a_condition_and_an_undo_keep_the_usual_meaning(rig):
    lenient = {"exit_codes": {1: "succeeded"}}
    assert rig.run(command="true", when={"command": "false"}, **lenient).ending == ("skipped", "condition")
    assert rig.run(command="exit 2", atomic=True, undo={"command": "false"}, **lenient).ending[1] == "undo_failed"


@isolations
def test_a_function_warns_and_goes_on(rig, function, isolation, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter22")
    job = function("ctx.warn('odd ' + ctx.params['token']); ctx.warn('late'); return 1 / ctx.params['n']")
    run = rig.run(python=job, params={"n": 1, "token": "${env:TOKEN}"}, isolation=isolation)
    assert (*run.ending, run.outcome.message, run.outcome.result) == (*WARNED, "odd *** (and 1 more)", 1)
    assert [(line.level, line.text) for line in run.lines] == [("warning", "odd ***"), ("warning", "late")]
    assert rig.run(python=job, params={"n": 0, "token": ""}, isolation=isolation).ending == ("failed", "exception")


@isolations
def test_a_skip_is_no_error(rig, function, isolation, caplog):
    run = rig.run(python=function("raise duly.Skip('no files')"), isolation=isolation)
    assert (*run.ending, run.outcome.message, run.texts, caplog.messages) == (*SKIPPED, "no files", [], [])


def test_a_steps_codes_go_over_its_tasks_and_a_subtask_has_its_own(rig):
    rig.bundled["inner"] = rig.task(command="exit 24")
    own = step("b", 3, exit_codes={3: "succeeded"})
    run = rig.run(steps=[step("a", 24), own], exit_codes=USUAL)
    assert (*run.ending, run.outcome.message) == (*WARNED, "step a: exit code 24")
    assert rig.run(steps=[{"task": "inner"}], exit_codes=USUAL).ending == ("failed", "step_failed")
    assert rig.run(steps=[{"task": "inner", "exit_codes": USUAL}]).ending == WARNED


def test_a_warning_of_an_earlier_attempt_is_still_the_runs(rig):
    items = {"name": "b", "for_each": [24, 1], "command": "test -e fixed || exit $DULY_ITEM"}
    run = rig.run(steps=[step("a", 24), items], exit_codes=USUAL)
    assert run.ending == ("failed", "step_failed")
    rig.write("fixed")
    assert (*run.again().ending, run.outcome.message) == (
        *WARNED,
        "step a: exit code 24, step b: item 24: exit code 24",
    )


def test_a_skipped_step_skips_the_rest_and_the_run_and_a_retry_begins_with_it(rig):
    check = {"name": "check", "command": "test -e ready || exit 3"}
    run = rig.run(steps=[step("a"), check, step("b")], exit_codes=USUAL)
    assert (*run.ending, run.outcome.message) == (*SKIPPED, "step check was skipped: exit code 3")
    assert [(part.state, part.reason) for part in run.records.values()][1:] == [SKIPPED, ("skipped", "step_skipped")]
    rig.write("ready")
    assert (run.again().ending, rig.words("trail")) == (("succeeded", None), ["a", "b"])


@pytest.mark.parametrize(
    ("other", "facts", "ending"),
    [
        (0, {}, ("succeeded", None)),
        (3, {}, SKIPPED),
        (1, {}, ("failed", "step_failed")),
        (0, {"window": WINDOW}, SKIPPED),
    ],
)
def test_other_branches_go_on_and_decide_the_run(rig, other, facts, ending):
    run = rig.run(facts, steps=[step("a", 3), step("after", needs="a"), step("b", other)], exit_codes=USUAL)
    assert (run.ending, sorted(rig.words("trail")), run.states["after"]) == (ending, ["a", "b"], "skipped")


def test_a_skip_undoes_an_atomic_run(rig):
    steps = [step(name, code, undo={"command": f"echo un{name} >> trail"}) for name, code in (("a", 0), ("b", 3))]
    run = rig.run(steps=steps, atomic=True, exit_codes=USUAL)
    assert (run.ending, rig.words("trail")) == (SKIPPED, ["a", "b", "unb", "una"])


def test_a_committed_atomic_run_keeps_its_warning_when_another_worker_finishes_it(rig):
    run = rig.run(command="exit 24", atomic=True, undo={"command": "false"}, exit_codes=USUAL)
    assert (*run.again(undo_only=True).ending, run.outcome.message) == (*WARNED, "exit code 24")


@pytest.mark.parametrize(
    ("items", "ending"),
    [([3, 0], ("succeeded", None)), ([3, 3], SKIPPED), ([3, 24], WARNED), ([3, 1], ("failed", "items_failed"))],
)
def test_a_skipped_item_is_no_failure(rig, items, ending):
    for_each = {"items": items, "parallel": 1, "max_failures": 1}
    run = rig.run(command="echo ran >> trail; exit $DULY_ITEM", for_each=for_each, exit_codes=USUAL)
    assert (run.ending, len(rig.words("trail"))) == (ending, 2)


def test_a_skipped_item_stays_at_its_position(rig):
    run = rig.run({"window": WINDOW}, command="exit $DULY_ITEM", for_each=[0, 3], exit_codes=USUAL)
    assert (run.ending, run.outcome.positions) == (("succeeded", None), {"0": WINDOW[1], "3": WINDOW[0]})


@pytest.mark.parametrize("env", [{}, {"SHELL": "/bin/sh"}, {"SHELL": shutil.which("bash")}])
def test_pipefail_gives_the_code_of_the_part_that_failed(rig, env):
    assert rig.run(command="(exit 5) | cat", env=env).outcome.exit_code == 0
    assert rig.run(command="(exit 5) | cat", env=env, pipefail=True).outcome.exit_code == 5


def test_steps_inherit_pipefail_and_conditions_do_not(rig):
    piped = {"command": "false | cat"}
    steps = [{"name": "a", **piped, "pipefail": False}, {"name": "b", **piped}]
    assert rig.run(steps=steps, when=piped, pipefail=True).states == {"a": "succeeded", "b": "failed"}


def test_without_a_shell_that_has_pipefail_the_command_does_not_start(rig, monkeypatch):
    monkeypatch.setattr(pipefail, "PIPEFAIL_SHELLS", ("false", "no-such-shell"))
    pipefail._find_shell.cache_clear()
    run = rig.run(command="echo ran | tee trail", pipefail=True)
    assert (*run.ending, rig.words("trail")) == ("failed", "could_not_start", [])
    assert "no shell with pipefail" in run.outcome.message


@pytest.mark.parametrize(
    ("on", "retried"), [([75, 76], True), ([75], False), (["exit_code"], True), (["step_failed"], True), ([1], False)]
)
def test_a_run_is_retried_only_if_on_lists_each_failure_within_it(rig, on, retried):
    run = rig.run(steps=[step("a", 75, needs=[]), {"name": "b", "for_each": [0, 76], "command": "exit $DULY_ITEM"}])
    assert Retries(count=1, on=on).allows(run.outcome, 1) is retried


@pytest.mark.parametrize(("code", "tries"), [(75, 3), (1, 1), (3, 1)])
def test_a_step_retries_by_itself_what_its_on_lists(rig, code, tries):
    rig.run(steps=[step("a", code, retries={"count": 2, "delay": 0, "on": 75})], exit_codes=USUAL)
    assert rig.words("trail") == ["a"] * tries


def test_each_try_of_a_step_has_its_whole_timeout_and_repeats_only_the_failed_items(rig):
    command = "echo $DULY_ITEM >> trail; test $DULY_ITEM = quick -o -e tried || { touch tried; sleep 60; }"
    fetch = {"name": "a", "command": command, "for_each": ["quick", "slow"], "timeout": "2s"}
    run = rig.run(steps=[{**fetch, "retries": {"count": 1, "delay": 0, "on": "timeout"}}])
    assert (run.ending, sorted(rig.words("trail"))) == (("succeeded", None), ["quick", "slow", "slow"])


def test_a_cancel_or_the_tasks_timeout_ends_the_wait_for_a_steps_retry(rig):
    steps = [step("a", 1, retries={"count": 1, "delay": "1h"})]
    run = rig.start(steps=steps)
    wait_for(lambda: "Step a failed: exit code 1. Retry 1 of 1 in 1h" in run.texts)
    assert run.cancel().ending == ("cancelled", "by_hand")
    assert rig.run(steps=steps, timeout="1s").ending == ("failed", "timeout")
