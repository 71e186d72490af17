import json

import pytest

from tests.support.command_line import row

NIGHTLY = {"command": "echo one", "schedule": "30 2 * * *"}


def test_apply_tells_what_starts_and_then_that_nothing_changes(duly):
    tasks = duly.file(backup=NIGHTLY, tick={"command": "true", "schedule": "every 10s"})
    first = duly("apply", tasks).stdout
    assert "+ task backup: Every day at 02:30; next run" in first
    assert "+ task tick: Every 10s; starts now" in first
    assert duly("apply", tasks).stdout == "Nothing to change: 2 definitions unchanged.\n"


def test_a_dry_run_shows_the_diff_and_the_new_times_and_saves_nothing(duly):
    duly.save(backup=NIGHTLY)
    shown = duly("apply", duly.file(backup={"command": "echo two", "schedule": "0 4 * * *"}), "--dry-run").stdout
    assert all(part in shown for part in ("- command: echo one", "+ command: echo two", "11:30:00", "13:00:00"))
    assert duly.json("show", "backup")["revision"] == 1


def test_prune_removes_and_the_reason_reaches_the_audit_trail(duly):
    duly.save(backup=NIGHTLY, old=NIGHTLY)
    assert "- task old" in duly("apply", duly.file(backup=NIGHTLY), "--prune", "--reason", "retired").stdout
    assert (entry := duly.json("audit", "old")[0])["action"] == "remove"
    assert entry["reason"] == "retired"
    assert "retired" in duly("audit").stdout


@pytest.mark.parametrize("command", ["validate", "apply"])
def test_a_bad_file_gets_every_error_with_its_line(duly, tmp_path, command):
    (tmp_path / "bad.yaml").write_text(
        "tasks:\n  a:\n    command: ls\n    timout: 1s\n  b:\n    command: ls\n    timeout: x\n"
    )
    errors = duly(command, "bad.yaml", status=1).stderr.splitlines()
    assert [line.partition(": ")[0] for line in errors] == ["bad.yaml:4", "bad.yaml:7"]
    assert duly.json("list") == []


def test_validate_counts_what_it_found(duly):
    assert duly("validate", duly.file(a=NIGHTLY, b=NIGHTLY)).stdout == "Valid: 2 tasks.\n"


def test_schema_is_json(duly):
    assert "tasks" in json.loads(duly("schema").stdout)["properties"]


def test_a_draft_is_flagged_until_deployed_and_can_be_rolled_back(duly):
    duly.save(backup=NIGHTLY)
    duly("apply", duly.file(backup={**NIGHTLY, "command": "echo two"}), "--draft")
    assert "draft 2" in row(duly("list").stdout, "backup")
    assert "+ command: echo two" in duly("show", "backup").stdout
    assert duly("run", "backup", "--draft", "--wait").stdout == "two\n"
    duly("deploy", "backup")
    assert "Revision 2 (deployed)" in duly("show", "backup", "--history").stdout
    duly("deploy", "backup", "--revision", 1)
    assert duly("run", "backup", "--wait").stdout == "one\n"


def test_list_filters_and_sorts(duly):
    duly.save(alpha=NIGHTLY, beta={"command": "false", "project": "finance"}, gamma=NIGHTLY)
    duly("run", "beta", "--wait", status=1)

    def names(*words):
        return [task["name"] for task in duly.json("list", *words)]

    assert names("ph") == ["alpha"]
    assert names("--state", "error") == names("--project", "finance") == ["beta"]
    assert names("--sort", "-name") == ["gamma", "beta", "alpha"]
    assert "Did you mean 'paused'" in duly("list", "--state", "pased", status=1).stderr


def test_show_hides_a_password(duly):
    duly.save(dump={"command": "psql postgresql://ada:hunter2@localhost/shop"})
    assert "hunter2" not in duly("show", "dump").stdout + duly("list").stdout


def test_pause_resume_and_unschedule(duly):
    duly.save(a=NIGHTLY, b={**NIGHTLY, "project": "finance"})
    assert duly("pause", "a", "--reason", "disk swap").stdout == "Paused a.\n"
    assert "disk swap" in duly("show", "a").stdout
    assert "Paused already: a." in duly("pause", "a").stderr
    assert duly.json("pause", "--project", "finance") == ["b"]
    assert duly.json("resume", "--all") == ["a", "b"]
    duly("unschedule", "a")
    assert [task["state"] for task in duly.json("list")] == ["unscheduled", "scheduled"]


def test_next_of_a_schedule_needs_no_store(duly):
    words = "next", "30 2 * * *", "--timezone", "America/New_York", "--after", "2021-03-13 12:00", "--count", 2
    found = duly.json(*words, "--db", "nonsense")
    assert (found["schedule"], found["timezone"]) == ("Every day at 02:30", "America/New_York")
    assert found["times"] == ["2021-03-14T03:00:00.000000-04:00", "2021-03-15T02:30:00.000000-04:00"]
    assert "Sun 2021-03-14 03:00:00 EDT" in duly(*words).stdout


def test_next_takes_a_task_even_if_its_name_reads_as_a_schedule(duly):
    duly.save(**{"backup": NIGHTLY, "daily": NIGHTLY, "2024 close": NIGHTLY})
    assert duly.json("next", "backup", "--after", "2090-01-01")["times"][0] == "2090-01-01T02:30:00.000000+00:00"
    assert duly.json("next", "2024 close")["schedule"] == "Every day at 02:30"
    assert duly.json("next", "daily", "--task")["schedule"] == "Every day at 02:30"
    duly("pause", "backup")
    assert "is paused" in duly("next", "backup").stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [("61 * * * *", "61"), ("every fortnight", "fortnight"), ("bakup", "no task")],
)
def test_next_names_the_fault_of_what_was_meant(duly, text, cause):
    error = duly("next", text, status=1).stderr
    assert cause in error
    assert ("no task" in error) == (text == "bakup")


def test_a_draft_is_discarded_and_the_audit_trail_says_by_whom(duly):
    duly.save(job={"command": "one"})
    duly("apply", "--draft", duly.file(job={"command": "two"}))
    duly("discard", "job")
    assert duly.json("show", "job")["draft"] is None
    latest = duly.json("audit")[0]
    assert (latest["action"], duly.json("audit", "--actor", latest["actor"])[0]) == ("discard", latest)
    assert duly.json("audit", "--actor", "nobody") == []


def test_show_gives_a_schedules_own_zone(duly):
    duly.save(job={"command": "a", "timezone": "UTC", "schedule": {"cron": "30 6 * * *", "timezone": "Europe/Berlin"}})
    assert "at 06:30 (Europe/Berlin)" in duly("show", "job").stdout
