"""What the editors stand on, without a browser."""

import pytest

from duly.errors import InvalidDefinition, NeedsConfirmation, Stale
from duly.web.pages.forms.field import parse
from duly.web.pages.forms.shared import FORMS
from duly.web.pages.task_fields import TASK
from tests.support.api import Site


@pytest.fixture
def world(sqlite_world):
    return sqlite_world


def test_a_refused_move_saves_and_resumes_nothing(world):
    world.save(readings={"schedule": "every 1h", "window": {"start": "*-1d"}})
    world.pause("readings")
    before, trail = world.show("readings"), world.audit()
    with pytest.raises(NeedsConfirmation):
        world.save_schedule(
            "readings", "every 2h", version=before.version, data_start="*", paused=False, overwrite=True
        )
    assert (world.show("readings"), world.audit()) == (before, trail)


def test_a_one_time_schedule_that_is_saved_and_resumed_runs(world):
    world.save(job={"schedule": "0 3 * * *"})
    world.pause("job")
    world.after("1m").save_schedule("job", "once", version=world.show("job").version, paused=False, overwrite=True)
    assert world.work() == ["job"]


def test_a_new_task_cannot_take_a_name_that_exists(world):
    world.save_task("job", "command: date", version=None)
    with pytest.raises(Stale, match="exists already"):
        world.save_task(" job ", "command: whoami", version=None)
    assert (world.show("job").pipeline, world.show("job").source) == ("date", "web")


@pytest.mark.parametrize("yaml", ["command: date\ntimout: 1h", "command: date\ncommand: id", "command: date\n\tcwd: x"])
def test_an_error_in_the_yaml_names_its_line(world, yaml):
    with pytest.raises(InvalidDefinition) as raised:
        world.save_task("job", yaml, version=None)
    assert [problem.line for problem in raised.value.problems] == [2]


@pytest.mark.parametrize(
    ("yaml", "fields", "expected"),
    [
        ("retries: 3", {"retries.delay": "1m"}, "retries:\n  count: 3\n  delay: 1m\n"),
        ("command: a\nstdin: b", {"action": "python", "python": "a:b"}, "python: a:b\n"),
        ("window: {lag: 1m}", {"window.lag": ""}, "window: true\n"),
        ("window: {lag: 1m}", {"window": "", "window.max": "1d"}, ""),
        ("env: {V: 1.10}", {"priority": "-2"}, 'env:\n  V: "1.10"\npriority: -2\n'),
    ],
)
def test_changed_fields_are_laid_over_the_yaml(yaml, fields, expected):
    assert TASK.merged(yaml, fields) == expected


@pytest.mark.slow
def test_someone_limited_to_a_project_finds_no_other_on_any_page(world):
    world.save(mine={"project": "own", "schedule": "every 1h"}, payroll={"project": "secret", "schedule": "every 1h"})
    world.work("failed")
    site = Site(world)
    limited, unlimited = site.client("editor", ["own"]), site.client("editor")
    for path in (
        "/",
        "/graph",
        "/schedules?open=mine",
        "/timeline",
        "/runs",
        "/logs",
        "/tasks",
        "/audit",
        "/tasks/mine/schedule",
    ):
        assert "payroll" in unlimited.get(path).text, path
        assert "mine" in (text := limited.get(path).text) and "payroll" not in text, path
    assert limited.get("/tasks/payroll").status_code == 404


@pytest.mark.parametrize("onward", ["https://example.com", "//example.com", "/\\example.com", "/\t/example.com"])
def test_signing_in_never_leads_to_another_site(world, onward):
    assert 'data-then="/"' in Site(world).stranger().get("/login", params={"next": onward}).text


@pytest.mark.parametrize(
    ("kind", "yaml", "fields", "expected"),
    [
        (
            "channel",
            "mail: mailtos://ann:${env:PW}@smtp.example.com?to=a@example.com&name=Duly",
            {"mail.security": "ssl", "mail.to": "a@example.com, b@example.com"},
            {"mail": "mailtos://ann:${env:PW}@smtp.example.com?to=a@example.com,b@example.com&mode=ssl&name=Duly"},
        ),
        ("channel", "mail: ${env:MAIL}", {"event_log.to": "system"}, {"mail": "${env:MAIL}", "event_log": True}),
        (
            "connection",
            "postgresql://ann:${file:/run/pw}@[::1]:5432/shop?sslmode=require",
            {"parts.user": "ann@corp"},
            {"url": "postgresql://ann%40corp:${file:/run/pw}@[::1]:5432/shop?sslmode=require"},
        ),
        ("calendar", "open: [2027-05-05]", {"weekdays": ""}, {"open": ["2027-05-05"], "weekdays": []}),
    ],
)
def test_a_field_that_is_part_of_a_value_changes_only_that_part(kind, yaml, fields, expected):
    assert parse(FORMS[kind].merged(yaml, fields)) == expected


def test_a_task_with_no_zone_of_its_own_takes_the_one_chosen_for_its_schedule(world):
    world.save_task("job", "command: date", version=None)
    world.save_schedule("job", {"cron": "30 6 * * *", "timezone": "Asia/Kathmandu"}, version=world.show("job").version)
    assert (world.show("job").timezone, world.show("job").schedule_timezone) == ("Asia/Kathmandu",) * 2


def test_a_purge_of_one_project_leaves_the_others(world):
    world.save(a={"project": "one", "schedule": "every 1h"}, b={"project": "two", "schedule": "every 1h"})
    world.until("12:00", every="1h")
    assert world.purge(keep=0, project="one").runs == 2
    assert (len(world.runs("a")), len(world.runs("b"))) == (1, 3)


@pytest.mark.parametrize(("path", "typed"), [("parts.host", "db.example.com/other"), ("parts.port", "54 32")])
def test_a_part_that_would_spill_into_another_is_refused_at_its_field(path, typed):
    with pytest.raises(InvalidDefinition) as raised:
        FORMS["connection"].merged("postgresql://db/shop", {path: typed})
    assert [problem.path for problem in raised.value.problems] == [path]
