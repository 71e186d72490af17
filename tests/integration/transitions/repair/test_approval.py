"""Steps that wait for a person."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from duly.errors import Forbidden, InvalidDefinition, Refused
from duly.model.permissions import Actor
from tests.support.traced_steps import states


def waiting(world, step, approve="Send {business_date} to {bank}?", force=False, **keys):
    steps = [step("prepare"), {"name": "sign-off", "approve": approve}, step("send")]
    world.save(pay={"steps": steps, "params": {"bank": "North"}, **keys})
    run = world.run("pay", force=force).id
    world.work(really=True)
    assert step.ran() == ["prepare"]
    return run


@pytest.mark.parametrize("force", [False, True])
def test_it_waits_without_a_slot_or_a_lock_and_goes_on_once_approved(world, step, mails, force):
    run = waiting(world, step, locks=["bank"], force=force)
    shown = world.show_run(run)
    assert (shown.state, shown.reason, shown.approval.message) == ("queued", "approval", "Send 2027-01-04 to North?")
    assert states(world, run) == {"prepare": "succeeded", "sign-off": "waiting", "send": "waiting"}
    assert mails() == ["pay needs an approval"]
    assert f"duly approve {run}" in mails.text
    assert (world.why("pay").cause, world.why("pay").command) == ("approval", f"duly approve {run}")
    world.save(other={"locks": ["bank"]})
    world.run("other")
    assert world.after("3d").work() == ["other"]
    world.approve(run, reason="checked")
    world.work(really=True)
    assert (step.ran(), world.show_run(run).state) == (["send"], "succeeded")
    assert "Approved by tester: checked" in [line.text for line in world.logs(run=run)]
    assert mails() == ["pay needs an approval"]


def test_later_runs_keep_their_turn_and_each_needs_its_own_approval(world, step):
    first = waiting(world, step)
    second = world.run("pay").id
    assert world.work(really=True) == []
    world.pause("pay")
    world.resume("pay")
    assert world.work(really=True) == []
    world.approve(first)
    world.work(really=True)
    assert step.ran() == ["send", "prepare"]
    assert world.show_run(second).approval.step == "sign-off"


def test_a_rejected_run_is_cancelled_and_its_retry_asks_again(world, step):
    run = waiting(world, step)
    rejected = world.reject(run, reason="wrong totals")
    assert (rejected.state, rejected.reason) == ("cancelled", "rejected")
    assert states(world, run) == {"prepare": "succeeded", "sign-off": "cancelled", "send": "cancelled"}
    with pytest.raises(Refused, match="Rejected by tester: wrong totals"):
        world.approve(run)
    with pytest.raises(Refused, match="cannot be skipped"):
        world.retry(run, skip="sign-off")
    with pytest.raises(Refused, match="no approval for its step sign-off"):
        world.mark(run, "succeeded", reason="x")
    for arguments in ({}, {"from_step": "send"}):
        world.retry(run, **arguments)
        world.work(really=True)
        assert (step.ran(), world.show_run(run).reason) == ([], "approval")
        world.cancel(run)


def test_an_approval_stands_for_a_retry_of_a_later_step_only(world, step):
    run = waiting(world, step)
    step.fail("send")
    world.approve(run)
    world.work(really=True)
    world.retry(run)
    world.work(really=True)
    assert step.ran() == ["send", "send"]
    world.retry(run, from_step="prepare")
    world.work(really=True)
    assert (step.ran(), world.show_run(run).reason) == (["prepare"], "approval")


def test_a_retry_with_a_changed_definition_asks_again(world, step):
    run = waiting(world, step)
    step.fail("send")
    world.approve(run)
    world.work(really=True)
    world.save(pay={"steps": [step("prepare"), {"name": "sign-off", "approve": True}, step("send-more")]})
    step.ran()
    world.retry(run, latest=True)
    world.work(really=True)
    assert (step.ran(), world.show_run(run).reason) == ([], "approval")


def test_who_may_answer(world, step):
    run = waiting(world, step, {"by": ["tester", "bo"], "not_starter": True})
    with pytest.raises(Forbidden, match="someone else must approve"):
        world.approve(run)
    with pytest.raises(Forbidden, match="Only tester or bo"):
        world.acting_as(Actor("root", "admin")).approve(run)
    world.acting_as(Actor("bo", "viewer")).approve(run)
    assert (world.audit()[0].action, world.audit()[0].actor) == ("approve", "bo")


def test_whoever_has_the_work_done_again_by_a_mark_may_not_approve_it(world, step):
    run, bo = waiting(world, step, {"not_starter": True}), world.acting_as(Actor("bo"))
    bo.approve(run)
    world.work(really=True)
    bo.mark(run, "failed", reason="again")
    bo.retry(run)
    world.work(really=True)
    with pytest.raises(Forbidden, match="someone else must approve"):
        bo.approve(run)


def test_a_step_that_skipped_itself_is_not_run_again_after_the_approval(world, step):
    steps = [step("usd", needs=[]), {"name": "ask", "approve": True, "needs": []}, step("send", needs=["ask", "usd"])]
    world.save(job={"steps": steps, "exit_codes": {1: "skipped"}})
    step.fail("usd")
    run = world.run("job").id
    world.work(really=True)
    step.fix("usd")
    world.approve(run)
    world.work(really=True)
    assert (step.ran(), world.show_run(run).state) == (["usd"], "skipped")


def test_an_approval_that_no_step_needs_gets_a_warning(world, step):
    steps = [step("a"), {"name": "ask", "approve": True, "needs": "a"}, step("send")]
    (warning,) = world.save(job={"steps": steps}).warnings
    assert "'send' runs before anyone is asked" in str(warning)


def test_without_names_it_takes_an_operator(world, step):
    run = waiting(world, step, {})
    with pytest.raises(Forbidden):
        world.acting_as(Actor("desk", "starter")).approve(run)


def test_when_the_wait_runs_out_the_run_fails_and_is_not_retried(world, step, mails):
    run = waiting(world, step, {"wait": "4h"}, retries=3)
    monitor = ExpectationMonitor(world.store, world.settings)
    world.at("13:59:59")
    monitor.step()
    assert world.show_run(run).state == "queued"
    world.at("14:00")
    with pytest.raises(Refused, match="expired at"):
        world.approve(run)
    monitor.step()
    shown = world.show_run(run)
    assert (shown.state, shown.reason, shown.approval) == ("failed", "approval_timeout", None)
    assert (world.after("1d").work(really=True), world.show("pay").state) == ([], "error")
    assert mails()[:2] == ["pay needs an approval", "pay failed"]


def test_two_answers_at_once_give_one_outcome(world, step):
    run = waiting(world, step)

    def answer(verb):
        try:
            getattr(world, verb)(run)
        except Refused:
            return None
        return verb

    with ThreadPoolExecutor(4) as pool:
        (given,) = filter(None, pool.map(answer, ["approve", "reject"] * 2))
    world.work(really=True)
    assert step.ran() == (["send"] if given == "approve" else [])


def test_other_branches_go_on_and_each_question_is_asked_in_turn(world, step):
    world.save(
        inner={"steps": [step("i"), {"name": "ask", "approve": True}, step("j")]},
        job={
            "steps": [
                {"task": "inner", "needs": []},
                {"name": "second", "approve": True, "needs": []},
                step("free", needs=[]),
                step("end", needs=["inner", "second"]),
            ]
        },
    )
    run = world.run("job").id
    world.work(really=True)
    assert (sorted(step.ran()), world.show_run(run).approval.step) == (["free", "i"], "inner/ask")
    with pytest.raises(Refused, match="not at 'second'"):
        world.approve(run, step="second")
    world.approve(run)
    world.work(really=True)
    assert (step.ran(), world.show_run(run).approval.step) == (["j"], "second")
    with pytest.raises(Refused, match="waits at the step second"):
        world.approve(run, step="inner/ask")
    world.approve(run)
    world.work(really=True)
    assert step.ran() == ["end"]


def test_nobody_is_asked_once_another_branch_has_failed(world, step, mails):
    steps = [{"name": "ask", "approve": True, "needs": []}, step("bad", needs=[]), step("end", needs="ask")]
    world.save(job={"steps": steps})
    step.fail("bad")
    run = world.run("job").id
    world.work(really=True)
    assert states(world, run) == {"ask": "skipped", "bad": "failed", "end": "skipped"}
    assert mails() == ["job failed"]


def test_a_cancel_that_meets_the_question_ends_the_run(world, step):
    world.save(job={"steps": [{"name": "ask", "approve": True}, step("end")]})
    run = world.run("job").id
    (claim,) = world.claim()
    world.cancel(run)
    world.perform(claim)
    assert (world.show_run(run).state, set(states(world, run).values())) == ("cancelled", {"cancelled"})


def test_a_window_is_kept_through_the_wait(world, step):
    run = waiting(world, step, window={"start": "*-1h"})
    world.after("2h").approve(run)
    world.work(really=True)
    assert (step.ran(), world.watermark("pay").watermark) == (["send"], world.time("10:00"))


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"steps": [{"name": "a", "approve": True}], "atomic": True}, "atomic task cannot wait"),
        ({"steps": [{"name": "a", "approve": True, "timeout": "1h"}]}, "wait: 4h"),
        ({"steps": [{"name": "a", "approve": True, "continue_on_error": True}]}, "continue_on_error"),
        ({"steps": [{"task": "inner", "for_each": [1, 2]}]}, "within a step that has 'for_each'"),
        ({"steps": [{"task": "inner", "continue_on_error": True}]}, "within a step that has 'continue_on_error'"),
    ],
)
def test_an_approval_that_could_be_got_round_is_refused(world, task, words):
    with pytest.raises(InvalidDefinition, match=words):
        world.save(inner={"steps": [{"name": "ask", "approve": True}]}, job=task)
