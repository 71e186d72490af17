"""Overruling how a run ended."""

import pytest

from duly.errors import BadValue, Forbidden, Refused
from duly.model.permissions import Actor


def after(*names, type="succeeded", **more):
    return {"schedule": {"event": {"type": type, "tasks": list(names), **more}}}


def failed_load(world, **others):
    world.save(load={"schedule": "0 23 * * *"}, **others)
    world.at("23:00").tick().finish(world.claim(), "failed")
    return world.runs("load")[0].id


def test_a_mark_releases_the_chain_of_its_date_and_ends_the_alert(world, mails):
    run = failed_load(world, post=after("load"))
    marked = world.at("2027-01-05T03:00").mark(run, "succeeded", reason="loaded by hand")
    assert (marked.state, marked.reason) == ("succeeded", "marked")
    assert marked.message == "Marked succeeded by tester: loaded by hand. It had failed: It exited with 1."
    assert world.work() == ["post"]
    assert str(world.runs("post")[0].business_date) == "2027-01-04"
    assert mails() == ["load failed", "load has recovered"]
    assert "Marked succeeded by tester" in mails.text
    assert world.show("load").state == "scheduled"
    assert [each.state for each in world.show_run(run).attempts] == ["failed"]
    texts = [line.text for line in reversed(world.logs(run=run))]
    assert [text.split()[0] for text in texts] == ["Started", "Failed", "Marked"]


def test_marking_back_and_forth_raises_each_event_once(world):
    run = failed_load(world, post=after("load"), cleanup=after("load", type="failed"))
    assert world.work() == ["cleanup"]
    ran = []
    for state in ("succeeded", "failed", "succeeded", "failed"):
        world.mark(run, state, reason="changed my mind")
        ran += world.work()
    assert ran == ["post"]
    assert [each.was.state for each in world.show_run(run).overrides] == ["failed"] * 4


def test_an_event_that_a_mark_took_back_is_raised_by_the_mark_that_restores_it(world):
    world.save(a={}, b={}, join=after("a", "b", all=True))
    run = world.run("a").id
    world.work()
    assert world.mark(run, "failed", reason="wrong numbers").notes[0].startswith("join had not yet acted")
    world.run("b")
    assert world.work() == ["b"]
    world.mark(run, "succeeded", reason="they were right")
    assert world.work() == ["join"]


def test_a_run_that_waits_on_the_condition_goes_on_at_once(world):
    when = {"succeeded": "load", "same_date": True, "wait": "6h"}
    run = failed_load(world, post={"schedule": "30 23 * * *", "when": when})
    assert world.at("23:30").work() == []
    world.mark(run, "succeeded", reason="by hand")
    assert world.work() == ["post"]


def test_a_successor_that_was_skipped_is_named_with_its_command(world):
    run = failed_load(world, post={"schedule": "30 23 * * *", "when": {"succeeded": "load", "same_date": True}})
    world.at("23:30").work()
    (note,) = world.mark(run, "succeeded", reason="by hand").notes
    assert note.endswith("duly run post --business-date 2027-01-04")


def test_a_success_marked_failed_no_longer_meets_a_condition_and_is_retried_whole(world, step, mails):
    world.save(load={"steps": [step("a"), step("b")]}, post={"when": {"succeeded": "load"}})
    run = world.run("load").id
    world.work(really=True)
    step.ran()
    world.mark(run, "failed", reason="the file was empty")
    assert (world.show("load").state, mails()) == ("error", ["load failed"])
    world.run("post")
    assert world.work() == []
    world.retry(run)
    world.work(really=True)
    assert step.ran() == ["a", "b"]
    assert [each.state for each in world.show_run(run).attempts] == ["succeeded", "succeeded"]
    assert [line.text.split()[0] for line in world.logs(run=run)].count("Completed") == 2


def test_marking_an_older_run_leaves_the_tasks_state(world):
    old = failed_load(world)
    world.at("2027-01-05T23:00").work("failed")
    assert "A later run has ended since" in world.mark(old, "succeeded", reason="by hand").notes[0]
    assert world.show("load").state == "error"


def test_a_window_is_given_up_only_on_request(world):
    world.save(load={"window": {"start": "*-1h"}})
    run = world.run("load").id
    world.work("failed")
    with pytest.raises(Refused, match="--skip-data"):
        world.mark(run, "succeeded", reason="x")
    assert world.watermark("load").watermark == world.time("09:00")
    assert "is skipped" in world.mark(run, "succeeded", reason="x", skip_data=True).notes[0]
    assert world.watermark("load").watermark == world.time("10:00")
    with pytest.raises(Refused, match="has moved the watermark"):
        world.mark(run, "failed", reason="x")


def test_what_cannot_be_marked(world):
    run = failed_load(world)
    with pytest.raises(BadValue, match="needs a reason"):
        world.mark(run, "succeeded", reason=" ")
    with pytest.raises(BadValue, match="cancelled"):
        world.mark(run, "cancelled", reason="x")
    with pytest.raises(Refused, match="has failed already"):
        world.mark(run, "failed", reason="x")
    with pytest.raises(Forbidden):
        world.acting_as(Actor("desk", "starter")).mark(run, "succeeded", reason="x")
    with pytest.raises(Refused, match="Cancel it first"):
        world.mark(world.run("load").id, "succeeded", reason="x")


def test_a_paused_successor_that_misses_the_event_is_named(world):
    run = failed_load(world, post=after("load"))
    world.pause("post")
    (note,) = world.mark(run, "succeeded", reason="by hand").notes
    assert note.startswith("post is paused") and note.endswith("duly run post --business-date 2027-01-04")
