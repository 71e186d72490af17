"""External tasks and their pings, through the web application."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from duly.errors import InvalidDefinition, Refused
from duly.service.triggers import rate_limit
from duly.transitions.runs.rescue import rescue_runs
from tests.support.api import Site, refusal
from tests.support.triggers import alerted, monitor


class Far:
    """A job that is due at 30 minutes past each hour."""

    def __init__(self, world):
        self.world, self.client = world, Site(world).stranger()
        world.add_worker(["scheduler", "web"])
        self.save()
        self.path = urlsplit(world.ping_url("far").url).path

    def save(self, shared=None, **keys):
        self.world.save(shared, far={"external": {"within": "10m"}, "schedule": "30 * * * *", **keys})

    def ping(self, at=None, signal="", body=b""):
        if at:
            self.world.at(at)
        answer = self.client.post(self.path + signal, content=body)
        assert (answer.status_code, answer.text) == (200, "OK")
        return self

    def wait(self, until):
        return monitor(self.world.at(until).tick())

    @property
    def history(self):
        return [each[:3] for each in self.world.history_of("far")]


@pytest.fixture
def far(world):
    return Far(world)


@pytest.fixture
def quick(sqlite_world):
    return Far(sqlite_world)


def test_pings_give_a_record_a_log_and_a_duration(far):
    world = far.wait("10:30")
    assert world.claim() == []
    assert (world.why("far").cause, world.runs()[0].not_before) == ("waiting_for_ping", None)
    far.ping("10:30:02", "/start").ping("10:40", "/log", b"half way").wait("10:45")
    with world.store.write() as tx:
        assert rescue_runs(tx, tx.now, 2**40) == 0
    assert "must report its end by" in world.why("far").text
    assert {each.check for each in world.doctor()} <= {"no_channel", "clock_skew"}
    far.ping("10:50:02", "/0", b"copied 3 files\r\nd\xf6ne\0")
    (run,) = world.runs()
    assert (run.state, run.origin, run.duration, run.exit_code) == ("succeeded", "schedule", 1200, 0)
    assert [line.text for line in reversed(world.logs(run=run.id))][1:-1] == ["half way", "copied 3 files", "d�ne�"]


@pytest.mark.parametrize(
    "signal, expected",
    [
        ("", ("succeeded", None, None)),
        ("/", ("succeeded", None, None)),
        ("/fail", ("failed", "reported", "reported a failure: disk full")),
        ("/23", ("failed", "exit_code", "exit code 23: disk full")),
    ],
)
def test_the_path_says_how_it_ended(quick, signal, expected):
    (run,) = quick.ping("10:31", signal, b"starting\ndisk full\n").world.runs()
    assert (run.state, run.reason, run.message) == expected
    assert alerted(quick.world) == ["far failed"] * (run.state == "failed")


def test_get_and_head_work_and_a_wrong_path_changes_nothing(quick):
    for signal in "/256", "/-1", "/done", "/٣":
        assert refusal(quick.client.get(quick.path + signal)) == (400, "bad_value")
    assert refusal(quick.client.get(f"/ping/{uuid.uuid4()}")) == (404, "not_found")
    assert quick.history == []
    assert quick.client.get(quick.path + "/start").text == "OK"
    assert quick.client.head(quick.path).status_code == 200
    assert quick.history == [("10:00", "succeeded", None)]


def test_silence_is_missed_and_alerts_each_time_it_begins(far):
    far.wait("10:40")
    assert far.history == [("10:30", "queued", None)]
    world = far.wait("10:40:01")
    assert far.history == [("10:30", "missed", "no_report")]
    assert (world.show("far").state, world.why("far").command) == ("error", None)
    far.wait("11:41")
    far.ping("12:30").wait("13:41")
    assert alerted(world) == ["far missed a run", "far has recovered", "far missed a run"]


def test_a_ping_joins_its_occurrence_with_no_scheduler_or_a_little_early(far):
    far.ping("10:31").ping("11:29:58").wait("11:45")
    assert far.history == [("10:30", "succeeded", None), ("11:30", "succeeded", None)]
    assert far.world.next_run("far") == far.world.time("12:30")


def test_a_ping_that_is_near_no_occurrence_makes_a_run_of_its_own(far):
    far.ping("10:10").ping("10:41").wait("10:42")
    assert far.history == [("10:10", "succeeded", None), ("10:30", "missed", "no_report"), ("10:41", "succeeded", None)]
    assert [run.origin for run in far.world.runs()] == ["ping", "schedule", "ping"]
    assert far.world.show("far").last_state == "succeeded"


def test_a_ping_joins_the_nearest_of_several_and_a_second_takes_no_later_one(quick):
    quick.save(schedule="*/2 * * * *")
    for minute in "10:00", "10:02", "10:04":
        quick.wait(minute)
    quick.ping("10:04:01").wait("10:13")
    assert [state for _, state, _ in quick.history[:3]] == ["missed", "missed", "succeeded"]

    quick.save(schedule="0 * * * *", external={"within": "50m"})
    quick.ping("11:00:01").ping("11:00:02").wait("12:00")
    quick.ping("12:45")  # a long job that reports only its end
    assert quick.history[-3:] == [(at, "succeeded", None) for at in ("11:00", "11:00:02", "12:00")]


def test_a_start_with_no_end_fails_and_a_late_end_is_still_recorded(far):
    far.save(timeout="20m")
    far.ping("10:30", "/start").wait("10:50:01")
    far.ping("10:55")
    assert far.history == [("10:30", "failed", "timeout"), ("10:55", "succeeded", None)]
    assert alerted(far.world) == ["far failed", "far has recovered"]


def test_ids_pair_overlapping_jobs_and_a_repeat_doubles_nothing(far):
    for signal in "/start?rid=a", "/start?rid=a", "/start?rid=b", "/1?rid=a", "/1?rid=a", "?rid=b", "/start?rid=b":
        far.world.after("1s")
        far.ping(signal=signal)
    assert far.history == [("10:00:01", "failed", "exit_code"), ("10:00:03", "succeeded", None)]


def test_a_start_that_curl_sends_again_is_one_start(quick):
    quick.ping("10:30", "/start").ping("10:30:05", "/start").ping("10:31")
    assert quick.history == [("10:30", "succeeded", None)]


def test_pings_and_schedulers_at_once_make_one_run(far):
    far.world.at("10:30")
    with ThreadPoolExecutor(5) as pool:
        work = [pool.submit(far.ping, signal="?rid=a") for _ in range(4)] + [pool.submit(far.world.tick)]
        for each in work:
            each.result()
    assert far.history == [("10:30", "succeeded", None)]


def test_a_ping_starts_a_chain(far):
    events = {"after": "succeeded", "on-start": "started_on_schedule", "on-failure": "failed"}
    far.world.save(**{name: {"schedule": {"event": {"type": kind, "tasks": ["far"]}}} for name, kind in events.items()})
    assert far.ping("10:30", "/start").world.work() == ["on-start"]
    assert far.ping("10:31").world.work() == ["after"]


def test_the_forecast_takes_it_to_report_on_time(quick):
    quick.world.save(after={"schedule": {"event": {"type": "succeeded", "tasks": ["far"]}}})
    found = quick.wait("10:30").forecast("90m").runs
    assert [(run.task, run.state) for run in found] == [("far", "runs"), ("after", "runs")] * 2


def test_an_event_or_a_timetable_may_expect_it(quick):
    night = {
        "timetables": {"night": {"turnaround": "06:00", "timezone": "UTC", "entries": [{"task": "far", "at": "12:00"}]}}
    }
    quick.world.save(export={})
    quick.save(night, schedule={"event": {"type": "succeeded", "tasks": ["export"]}})
    quick.world.start_timetable("night")
    quick.world.run("export")
    assert quick.world.work() == ["export"]
    quick.ping("10:05").wait("12:00")
    quick.wait("12:11").tick()
    assert quick.history == [("10:00", "succeeded", None), ("12:00", "missed", "no_report")]
    assert [entry.state for entry in quick.world.show_timetable("night").entries] == ["missed"]


def test_a_pause_expects_nothing_and_counts_what_comes(far):
    far.wait("10:30").pause("far")
    far.wait("10:41")
    far.ping("11:30", "/start").ping("11:31", "/fail").ping("12:31").wait("13:00")
    assert far.world.history_of("far") == [("10:30", "skipped", "paused", 1), ("11:31", "skipped", "paused", 2)]
    assert alerted(far.world) == []


def test_a_started_run_can_be_cancelled_and_held_to_expectations(far):
    far.save(expect={"max_runtime": {"limit": "5m", "then": "fail"}})
    far.ping("10:30", "/start").world.cancel(1)
    far.wait("10:31")
    far.ping("11:30", "/start").world.at("11:36")
    ExpectationMonitor(far.world.store, far.world.settings).step()
    far.wait("11:36")
    assert far.history == [("10:30", "cancelled", "cancelled"), ("11:30", "failed", "max_runtime")]


def test_duly_never_starts_it(quick):
    world = quick.wait("10:41")
    for start in lambda: world.run("far"), lambda: world.retry(1), lambda: world.retry(1, latest=True):
        with pytest.raises(Refused, match="runs elsewhere"):
            start()
    with pytest.raises(InvalidDefinition, match="runs elsewhere"):
        world.save(package={"steps": [{"task": "far"}]})
    for keys in {"retries": 2}, {"locks": ["db"]}, {"command": "true"}, {"schedule": {"file": "in/*"}}:
        with pytest.raises(InvalidDefinition):
            quick.save(**keys)


def test_a_job_that_moves_into_duly_is_not_missed(far):
    far.wait("10:30").save(far={"schedule": "30 * * * *"})
    assert refusal(far.client.get(far.path)) == (404, "not_found")
    assert far.wait("11:30").work() == ["far"]
    assert far.history == [("10:30", "cancelled", "removed"), ("11:30", "succeeded", None)]


def test_the_url_is_shown_once_stored_hashed_and_dies_with_its_task(far):
    world, key = far.world, far.path.rpartition("/")[2]
    with pytest.raises(Refused, match="duly ping-url far --renew"):
        world.ping_url("far")
    with world.store.read() as tx:
        assert key not in repr([tx.query(f"SELECT * FROM duly_{table}") for table in ("ping_keys", "audit", "tasks")])
    assert far.client.get("/api/v1/tasks", headers={"Authorization": f"Bearer {key}"}).status_code == 401
    far.save(description="An edit keeps it.")
    far.ping()
    new = urlsplit(world.ping_url("far", renew=True).url).path
    assert [far.client.get(path).status_code for path in (far.path, new)] == [404, 200]

    world.delete("far")
    far.save()
    assert far.client.get(new).status_code == 404
    assert "no_ping_url" in [each.check for each in world.doctor()]
    assert world.why("far").command == "duly ping-url far"


def test_a_flood_is_limited_and_loses_no_expected_report(quick, monkeypatch):
    monkeypatch.setattr(rate_limit, "RUNS_PER_MINUTE", 2)
    quick.ping("10:19:50").ping()
    assert refusal(quick.client.get(quick.path)) == (429, "throttled")
    quick.ping("10:20:01", "/1", b"first\n" + b"0123456789\n" * 600_000)
    lines = [line.text for line in reversed(quick.world.logs(run=3, limit=10_000))]
    assert "cut off after 5,120 KiB" in lines[-2] and sum(map(len, lines)) < 101_000
    assert quick.history[-1] == ("10:30", "failed", "exit_code")


def test_its_definition_survives_an_export(quick):
    quick.save(external=True, schedule=None)
    assert quick.world.why("far").cause == "waiting_for_ping"
    for format in "yaml", "json", "csv":
        assert quick.world.import_text(quick.world.export(format=format), format=format, overwrite=True).changes == []


def test_a_reported_code_means_what_exit_codes_says(far):
    far.save(exit_codes={24: "warning", 3: "skipped"})
    far.ping("11:10", "/24").ping("11:12", "/3")
    endings = [(run.state, run.reason) for run in far.world.runs("far") if run.origin == "ping"]
    assert endings == [("skipped", "exit_code"), ("succeeded", "warning")]


def test_a_job_that_runs_again_under_a_used_id_gets_a_new_run(far):
    far.ping("10:01", "/0?rid=k").ping("10:02", "/1?rid=k", b"second try").ping("10:03", "/1?rid=k", b"second try")
    far.ping("10:05", "/start?rid=k").ping("10:06", "/1?rid=k", b"second try")
    assert [each[:2] for each in far.history] == [("10:01", "succeeded"), ("10:02", "failed"), ("10:05", "failed")]


def test_a_task_that_only_takes_reports_is_not_listed_as_unscheduled(quick):
    quick.save(schedule=None)
    assert [task.state for task in quick.world.tasks()] == ["scheduled"]
