"""`retry --from` and `--skip`."""

import pytest

from duly.errors import BadValue, Refused
from tests.support.traced_steps import states

AFTER_JOB = {"schedule": {"event": {"type": "succeeded", "tasks": ["job"]}}}


def failed_at_b(world, step, **keys):
    world.save(job={"steps": [step("a"), step("b"), step("c")], **keys}, next=AFTER_JOB)
    step.fail("b")
    run = world.run("job").id
    world.work(really=True)
    assert step.ran() == ["a", "b"]
    return run


def test_a_skipped_step_keeps_its_failure_beside_who_skipped_it(world, step):
    run = failed_at_b(world, step)
    world.retry(run, skip="b", reason="sent by hand")
    assert world.work(really=True) == ["job", "next"]
    assert step.ran() == ["c"]
    shown = world.show_run(run)
    assert (shown.state, states(world, run)) == ("succeeded", {"a": "succeeded", "b": "skipped", "c": "succeeded"})
    (override,) = shown.overrides
    assert (override.action, override.step, override.by, override.reason) == ("skip", "b", "tester", "sent by hand")
    assert override.was.state == "failed"
    assert "The step b was skipped by tester: sent by hand." in [line.text for line in world.logs(run=run)]
    assert (world.audit()[0].detail, world.audit()[0].reason) == (f"run {run}, skip b", "sent by hand")


def test_from_repeats_that_step_and_all_after_it(world, step):
    run = failed_at_b(world, step)
    step.fix("b")
    world.retry(run, from_step="a")
    world.work(really=True)
    assert step.ran() == ["a", "b", "c"]
    assert "also run again" in world.retry(run, from_step="b").notes[0]
    assert world.work(really=True) == ["job", "next"]
    assert step.ran() == ["b", "c"]
    assert [each.state for each in world.show_run(run).attempts] == ["failed", "succeeded", "succeeded"]
    with pytest.raises(Refused, match="--from"):
        world.retry(run)


def test_from_leaves_other_branches_alone_and_takes_back_a_skip(world, step):
    steps = [step("a", needs=[]), step("b", needs="a"), step("x", needs=[]), step("end", needs=["b", "x"])]
    world.save(job={"steps": steps, "parallel": 1})
    step.fail("b")
    run = world.run("job").id
    world.work(really=True)
    world.retry(run, skip="b")
    world.work(really=True)
    step.ran()
    step.fix("b")
    world.retry(run, from_step="a")
    world.work(really=True)
    assert step.ran() == ["a", "b", "end"]


def test_steps_within_a_package_are_named_by_their_path(world, step):
    world.save(inner={"steps": [step("i"), step("j")]}, job={"steps": [step("a"), {"task": "inner"}, step("z")]})
    run = world.run("job").id
    world.work(really=True)
    step.ran()
    with pytest.raises(BadValue, match="Did you mean 'inner/j'"):
        world.retry(run, from_step="j")
    step.fail("j")
    world.retry(run, from_step="inner/j")
    world.work(really=True)
    assert step.ran() == ["j"]
    world.retry(run, skip="inner/j")
    world.work(really=True)
    assert (step.ran(), world.show_run(run).state) == (["z"], "succeeded")


def test_from_runs_all_items_of_a_step_again(world, step):
    world.save(job={"steps": [step("each", for_each=[1, 2]), step("z")]})
    run = world.run("job").id
    world.work(really=True)
    step.ran()
    world.retry(run, from_step="each")
    world.work(really=True)
    assert step.ran() == ["each", "each", "z"]


def test_a_refusal_changes_nothing(world, step):
    run = failed_at_b(world, step)
    before = world.show_run(run)
    for arguments, error, words in [
        ({"skip": ["b", "nope"]}, BadValue, "no step 'nope'"),
        ({"skip": "a"}, Refused, "has succeeded"),
        ({"skip": "b", "from_step": "b"}, BadValue, "both"),
        ({"from_step": "a", "skip": "nope"}, BadValue, "no step 'nope'"),
    ]:
        with pytest.raises(error, match=words):
            world.retry(run, **arguments)
    assert world.show_run(run) == before


@pytest.mark.parametrize("arguments", [{"skip": "b"}, {"from_step": "b"}])
def test_an_atomic_task_is_only_retried_whole(world, step, arguments):
    undo = {"undo": {"command": "true"}}
    world.save(job={"steps": [step("a", **undo), step("b", **undo)], "atomic": True})
    step.fail("b")
    run = world.run("job").id
    world.work(really=True)
    with pytest.raises(Refused, match="atomic"):
        world.retry(run, **arguments)


def test_a_skip_moves_a_watermark_only_if_the_loss_is_accepted(world, step):
    run = failed_at_b(world, step, window={"start": "*-1h"})
    with pytest.raises(Refused, match="--skip-data"):
        world.retry(run, skip="b")
    world.retry(run, skip="b", skip_data=True)
    world.after("1m").work(really=True)
    assert step.ran() == ["c"]
    assert world.watermark("job").watermark == world.time("10:00")
    with pytest.raises(Refused, match="duly backfill job"):
        world.retry(run, from_step="a")


def test_the_run_of_a_deleted_task_is_not_retried_under_its_successor(world):
    world.save(job={})
    run = world.run("job").id
    world.work("failed")
    world.delete("job")
    world.after("1s").save(job={"command": "echo new"})
    for repair in (lambda: world.retry(run), lambda: world.mark(run, "succeeded", reason="x")):
        with pytest.raises(Refused, match="deleted"):
            repair()
