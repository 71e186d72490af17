import pytest

from duly.errors import Refused

MINUTELY = "* * * * *"


def names(claims):
    return [claim.run.task for claim in claims]


def test_with_no_worker_orders_wait_and_then_run_in_order(world):
    world.save(tick={"schedule": MINUTELY})
    for minute in range(3):
        world.at(f"10:0{minute}").tick()
    ids = []
    while claims := world.claim():
        ids += [claim.run.id for claim in claims]
        assert len(claims) == 1
        world.finish(claims)
    assert ids == [run.id for run in reversed(world.runs("tick"))]
    assert len(ids) == 3


def test_past_max_queued_new_occurrences_are_skipped_in_one_record(world):
    world.save(tick={"schedule": {"cron": MINUTELY, "max_queued": 2}})
    for minute in range(5):
        world.at(f"10:0{minute}").tick()
    assert world.history_of("tick")[1:] == [("10:01", "queued", None, 1), ("10:02", "skipped", "max_queued", 3)]


def test_overlap_skips_in_a_row_share_one_record(world):
    world.save(slow={"schedule": "*/2 * * * *"})
    running = world.tick().claim()
    assert world.until("10:39") == []
    world.finish(running).until("10:40")
    assert world.history_of("slow") == [
        ("10:00", "succeeded", None, 1),
        ("10:02", "skipped", "overlap", 19),
        ("10:40", "succeeded", None, 1),
    ]
    assert world.runs("slow", state="skipped")[0].last_due_at == world.time("10:38")


def test_a_wait_for_a_retry_counts_as_an_overlap(world):
    world.save(job={"schedule": MINUTELY, "retries": {"count": 1, "delay": "90s"}})
    world.work("failed")
    world.at("10:01").tick()
    assert world.history_of("job")[-1] == ("10:01", "skipped", "overlap", 1)


@pytest.mark.parametrize(("overlap", "beside"), [("queue", 0), ("allow", 1), ("replace", 0)])
def test_only_allow_starts_a_run_beside_another(world, overlap, beside):
    world.save(job={"schedule": {"cron": MINUTELY, "overlap": overlap}})
    world.tick().claim()
    assert len(world.at("10:01").tick().claim()) == beside


def test_replace_stops_the_earlier_run_and_starts_once_it_has_ended(world):
    world.save(job={"schedule": {"cron": MINUTELY, "overlap": "replace"}})
    first = world.tick().claim()
    world.at("10:01").tick()
    assert world.show_run(first[0].run.id).stopping
    world.finish(first, "cancelled", reason="replaced").work()
    assert world.history_of("job") == [("10:00", "cancelled", "replaced", 1), ("10:01", "succeeded", None, 1)]


def test_a_run_by_hand_queues_and_a_forced_one_does_not(world):
    world.save(job={"schedule": MINUTELY})
    world.tick().claim()
    world.run("job")
    forced = world.run("job", force=True)
    assert [claim.run.id for claim in world.claim()] == [forced.id]


def test_a_run_by_hand_for_a_later_time_waits_and_holds_nobody_up(world):
    world.save(job={})
    later = world.run("job", due="11:00")
    sooner = world.run("job", due="2027-01-03 02:00")
    claims = world.claim()
    assert [claim.run.id for claim in claims] == [sooner.id]
    assert world.finish(claims).claim() == []
    assert [claim.run.id for claim in world.at("11:00").claim()] == [later.id]


def test_higher_priority_goes_first_and_then_the_name(world):
    world.save(**{name: {"schedule": MINUTELY, "priority": n} for name, n in {"d": 0, "c": 5, "b": 0, "a": -1}.items()})
    assert names(world.tick().claim(3)) == ["c", "b", "d"]


def test_category_and_host_route_the_work(world):
    due = {"schedule": MINUTELY}
    world.save(heavy={**due, "category": "heavy"}, light=due, there={**due, "host": "there"})
    world.tick()
    assert names(world.claim(worker=world.add_worker(categories=("heavy",)))) == ["heavy"]
    assert names(world.claim()) == ["light"]
    assert names(world.claim(worker=world.add_worker(machine="there"))) == ["there"]


def test_a_registered_task_is_claimed_only_by_those_who_registered_it(world):
    world.save(job={"python": "app:job", "registered": True, "schedule": MINUTELY})
    assert world.tick().claim() == []
    assert names(world.claim(worker=world.add_worker(registered=["job"]))) == ["job"]


def test_a_drained_worker_claims_nothing_until_that_is_undone(world):
    world.save(job={"schedule": MINUTELY})
    assert world.drain(world.worker.id).state == "draining"
    assert world.tick().claim() == []
    world.drain("here", undo=True)
    assert names(world.claim()) == ["job"]


def test_retries_wait_twice_as_long_each_time_and_then_the_run_fails(world):
    world.save(job={"retries": {"count": 3, "delay": "30s", "max_delay": "100s"}, "category": "heavy"})
    run = world.run("job")
    waits = []
    while world.work("failed") and (view := world.show_run(run.id)).state == "queued":
        waits.append((view.not_before - world.now).total_seconds())
        world.at(view.not_before)
    ended = world.show_run(run.id)
    assert waits == [30, 60, 100]
    assert (ended.state, ended.reason, ended.attempt, ended.category) == ("failed", "exit_code", 4, "heavy")
    assert [attempt.attempt for attempt in ended.attempts] == [1, 2, 3, 4]
    assert (world.show("job").state, world.show("job").failures_in_a_row) == ("error", 1)


def test_retry_number_1025_waits_max_delay():
    from duly.model.tasks.retries import Retries

    assert Retries(count=2000, delay="30s", max_delay="1h").delay_after(1025).total_seconds() == 3600


def test_a_pause_holds_retries_but_not_a_run_by_hand(world):
    world.save(job={"schedule": "0 10 * * *", "retries": 1})
    world.work("failed")
    world.pause("job")
    assert world.after("1h").work() == []
    world.run("job")
    assert world.work() == ["job"]
    world.resume("job")
    assert world.work() == ["job"]


def test_the_error_filter_finds_a_failed_task_whatever_else_it_shows(world):
    world.save(job={"schedule": MINUTELY}, other={})
    world.work("failed")
    world.pause("job")
    assert [(task.name, task.state) for task in world.tasks(state="error")] == [("job", "paused")]
    assert world.facets().states == {"paused": 1, "error": 1, "unscheduled": 1}
    world.resume("job")
    assert world.facets().states == {"error": 1, "unscheduled": 1}


def test_a_retry_by_hand_is_a_new_attempt_on_the_same_revision_unless_latest_is_asked_for(world):
    world.save(job={"command": "echo old"})
    run = world.run("job")
    world.work("failed")
    world.save(job={"command": "echo new"})
    world.retry(run.id)
    (again,) = world.claim()
    assert (again.run.id, again.run.attempt, again.task.command) == (run.id, 2, "echo old")
    world.finish(again, "failed").retry(run.id, latest=True)
    assert world.claim()[0].task.command == "echo new"


def test_what_has_ended_cannot_be_cancelled_and_what_has_succeeded_cannot_be_retried(world):
    world.save(job={})
    run = world.run("job")
    with pytest.raises(Refused, match="is queued"):
        world.retry(run.id)
    world.work()
    with pytest.raises(Refused, match="already ended"):
        world.cancel(run.id)
    with pytest.raises(Refused, match="is succeeded"):
        world.retry(run.id)


def test_a_cancelled_run_is_not_retried(world):
    world.save(job={"retries": 5})
    running, queued = world.run("job"), world.run("job")
    claims = world.claim()
    assert world.cancel(queued.id, reason="not today").message == "Cancelled by tester: not today"
    assert world.cancel(running.id).state == "running"
    world.finish(claims, "failed")
    assert [(run.state, run.reason) for run in world.runs("job")] == [("cancelled", "cancelled")] * 2


def test_a_definition_that_can_no_longer_be_read_fails_only_its_own_run(world):
    world.save(bad={"schedule": MINUTELY}, good={"schedule": MINUTELY})
    with world.store.write() as tx:
        tx.query("UPDATE duly_revisions SET definition = '{}' WHERE task = 'bad'")
    assert world.work() == ["good"]
    assert world.history_of("bad") == [("10:00", "failed", "could_not_start", 1)]


def test_a_real_command_gets_its_facts_and_leaves_its_result(world, tmp_path):
    script = 'echo "$DULY_TASK $DULY_DUE_AT $DULY_PARAM_WHO $DULY_PARAM_SECRET" > seen; echo 7 > "$DULY_OUTPUT_FILE"'
    world.save(job={"command": script, "cwd": str(tmp_path), "params": {"who": "me"}})
    run = world.run("job", params={"secret": "${env:HOME}"})
    world.work(really=True)
    assert (tmp_path / "seen").read_text() == "job 2027-01-04T10:00:00.000000+00:00 me ${env:HOME}\n"
    assert (world.show_run(run.id).result, world.show("job").last_result) == (7, 7)


def test_runs_that_waited_through_a_step_back_of_the_clock_still_go_one_at_a_time(world):
    world.save(tick={"schedule": "* * * * *"})
    for minute in "10:01", "10:02":
        world.at(minute).tick()
    second, first = world.runs("tick", state="queued")
    assert [claim.run.id for claim in world.at("09:59").claim()] == [first.id]
    assert world.show_run(second.id).state == "queued"
