import pytest

from duly.errors import InvalidDefinition


def ends(world, task, *states):
    for state in states:
        world.after("1m").run(task)
        world.work(state)


def test_the_first_failure_and_the_recovery_alert_and_the_failures_between_do_not(world, mails):
    world.save(job={})
    ends(world, "job", "succeeded", "failed", "failed", "cancelled", "failed", "succeeded", "succeeded", "failed")
    assert mails() == ["job failed", "job has recovered", "job failed"]


def test_a_failure_alerts_only_after_its_retries(world, mails):
    world.save(job={"retries": {"count": 1, "delay": "10s"}})
    ends(world, "job", "failed")
    assert mails() == []
    world.after("10s").work("failed")
    assert mails() == ["job failed"]
    assert "on attempt 2" in mails.text


def test_a_task_that_stays_failed_is_recalled_daily_even_if_it_never_runs_again(world, mails):
    world.save(job={})
    ends(world, "job", "failed")
    counts = [world.after(step) and len(mails()) for step in ("23h", "1h", "23h", "1h")]
    assert counts == [1, 2, 2, 3]
    assert mails()[-1] == "job is still failing"
    assert "2d ago" in mails.text
    world.pause("job")
    assert len(world.after("1d") and mails()) == 3
    world.resume("job")
    ends(world, "job", "succeeded")
    assert (world.after("3d") and mails())[3:] == ["job has recovered"]


@pytest.mark.parametrize(
    ("notify", "expected"),
    [
        ({"on": "every_failure"}, ["failed", "failed again"]),
        ({"on": ["Success", "recovery"]}, ["has recovered", "succeeded"]),
        ({"on": ["success", "cancelled"]}, ["succeeded", "succeeded", "was cancelled"]),
        ({"to": []}, []),
    ],
)
def test_notify_chooses_what_is_told(sqlite_world, sqlite_mails, notify, expected):
    sqlite_world.save(job={"notify": notify})
    ends(sqlite_world, "job", "failed", "failed", "succeeded", "succeeded", "cancelled")
    assert sqlite_mails() == [f"job {words}" for words in expected]


def test_a_task_that_names_a_channel_does_not_use_the_default(sqlite_world, sqlite_mails, web):
    sqlite_world.save({"channels": {"hook": {"url": f"json://{web.address}/in"}}}, job={"notify": "hook"})
    ends(sqlite_world, "job", "failed")
    assert sqlite_mails() == []
    assert [(body["title"], body["type"]) for _, _, body in web.requests] == [("[Duly] job failed", "failure")]


def test_overlap_skips_are_recorded_and_nobody_is_mailed(world, mails):
    world.save(slow={"schedule": "every 2m"})
    claims = world.tick().claim()
    for _ in range(20):
        world.after("2m").tick()
    world.finish(claims)
    assert world.history_of("slow")[1] == ("10:02", "skipped", "overlap", 20)
    assert mails() == []


def test_missed_occurrences_alert_but_repeated_hiccups_make_no_storm(world, mails):
    world.save(tick={"schedule": "every 1s"})
    world.work()
    for _ in range(10):
        world.after("4s").work()
    assert mails() == ["tick missed 3 runs"]
    world.after("6h").work()
    assert mails()[1:] == ["tick missed 21,599 runs"]


def test_a_backfill_neither_recovers_the_schedule_nor_hides_its_first_failure(world, mails):
    world.save(load={"window": {"start": "*-1h"}})
    world.backfill("load", "*-3d", "*-2d")
    world.work("failed")
    ends(world, "load", "failed")
    world.backfill("load", "*-5d", "*-4d")
    assert world.work() == ["load"]
    assert mails() == ["A backfill of load failed", "load failed"]


def test_a_draft_that_fails_alerts_nobody(sqlite_world, sqlite_mails):
    sqlite_world.save(job={"expect": {"min_runtime": "1h"}}, draft=True)
    sqlite_world.run("job", draft=True)
    assert sqlite_world.work("failed") == ["job"]
    assert sqlite_mails() == []


def test_with_no_channel_the_alert_is_still_listed(sqlite_world):
    sqlite_world.save(job={})
    ends(sqlite_world, "job", "failed")
    assert [(alert.subject, alert.state) for alert in sqlite_world.alerts()] == [("job failed", "no_channel")]


@pytest.mark.slow
def test_thousands_of_tasks_that_fail_together_make_one_summary(world, mails):
    world.save(**{f"job{n}": {"schedule": "every 1h"} for n in range(2000)})
    world.finish(world.tick().claim(2000), "failed")
    assert mails() == ["2,000 alerts: 2,000 failure"]
    assert "And 1,950 more" in mails.text
    assert len(world.alerts(state="delivered", limit=5000)) == 2000


@pytest.mark.slow
def test_a_steady_stream_is_paced_and_loses_nothing(sqlite_world, sqlite_mails):
    world, courier = sqlite_world, sqlite_mails.couriers[0]
    world.save(job={"notify": {"on": "every_failure"}})
    for _ in range(25):
        world.run("job")
        world.work("failed")
        courier.flush()
    assert len(sqlite_mails.smtp.mails) == 20
    world.after("15s")
    courier.flush()
    assert sqlite_mails.smtp.subjects[20:] == ["5 alerts: 5 failure"]


@pytest.mark.parametrize(
    ("channel", "notify", "complaint"),
    [
        ({}, "ops", "needs 'mail', 'url' or 'event_log'"),
        ({"mail": "ops@example.com"}, "ops", "must be a mail URL"),
        ({"url": "example.com/hook"}, "ops", "must be an Apprise URL"),
        ({"event_log": "somewhere"}, "ops", "a socket's path"),
        ({"url": "json://localhost"}, {"to": "ops", "on": "falure"}, "Did you mean 'failure'"),
    ],
)
def test_a_bad_channel_or_wish_is_refused_with_its_cure(sqlite_world, channel, notify, complaint):
    with pytest.raises(InvalidDefinition, match=complaint):
        sqlite_world.save({"channels": {"ops": channel}}, job={"notify": notify})
