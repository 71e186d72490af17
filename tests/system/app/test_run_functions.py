"""`run` takes the function, and checks parameters against its signature."""

import csv
import functools
from datetime import timedelta

import pytest

import duly


def remind(user_id, ctx, subject="Hello", *, locale): ...


@pytest.fixture
def scheduler(make, sqlite_store_url):
    scheduler = make(sqlite_store_url)
    scheduler.task(remind, name="reminder", params={"locale": "en", "tenant": "main"})
    return scheduler


def test_the_function_stands_for_its_task_and_a_timedelta_for_a_time(scheduler):
    now = scheduler.run(remind, params={"user_id": 1})
    later = scheduler.run(remind, params={"user_id": 1}, due=timedelta(days=3))
    assert (later.task, round((later.due_at - now.due_at) / timedelta(days=1))) == ("reminder", 3)
    with pytest.raises(duly.BadValue, match="100 years"):
        scheduler.run(remind, params={"user_id": 1}, due=timedelta.max)


def test_a_function_of_no_task_or_of_two_is_refused(scheduler):
    with pytest.raises(duly.NotFound, match="not declared"):
        scheduler.run(print)
    scheduler.task(remind, name="second")
    with pytest.raises(duly.BadValue, match="reminder, second"):
        scheduler.run(remind)


def test_a_missing_parameter_is_refused_also_to_a_caller_that_lacks_the_function(scheduler, make, sqlite_store_url):
    scheduler.apply_declared()
    with pytest.raises(duly.BadValue, match=r"needs the parameter 'user_id'.*It was given 'userid'"):
        make(sqlite_store_url).run("reminder", params={"userid": 1})
    with pytest.raises(duly.BadValue, match=r"runs\[1\]: reminder needs"):
        scheduler.run_many(remind, [{"params": {"user_id": 1}}, {}])
    assert scheduler.runs() == []


def test_a_parameter_that_nothing_takes_gets_a_warning(scheduler, caplog):
    assert scheduler.run(remind, params={"user_id": 1, "tenant": "north"}).notes == []
    (note,) = scheduler.run(remind, params={"user_id": 1, "subjct": "Hi"}).notes
    assert ("'subjct'" in note, "Did you mean 'subject'?" in note, caplog.messages) == (True, True, [note])


def test_what_a_decorator_or_for_each_supplies_is_not_asked_for(make):
    def needs_session(session): ...

    scheduler = make()
    scheduler.task(functools.wraps(needs_session)(lambda: needs_session("s")), isolation="thread")
    scheduler.task(lambda item, **others: None, name="each", isolation="thread", for_each=[1])
    for run in scheduler.run("needs_session"), scheduler.run("each", params={"any": 1}):
        assert (run.notes, scheduler.wait(run.id).state) == ([], "succeeded")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda it: it.cancel("remind:42"), "take a key as key="),
        (lambda it: it.runs(key=42), "The key must be text"),
        (lambda it: it.runs(remind), "name must be text, and a function is not"),
        (lambda it: it.run(remind, params={1: "a"}), "needs the parameter 'user_id'"),
    ],
)
def test_a_likely_mistake_is_named(scheduler, mistake, message):
    with pytest.raises(duly.BadValue, match=message):
        mistake(scheduler)


def test_the_export_of_runs_has_their_keys(scheduler):
    scheduler.run(remind, params={"user_id": 1}, key="remind:1")
    assert [row["key"] for row in csv.DictReader(scheduler.export_runs().splitlines())] == ["remind:1"]
