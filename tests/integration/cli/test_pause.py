import re

import pytest

HOURLY = {"command": "true", "schedule": "@hourly"}


@pytest.fixture
def paused(duly):
    duly.save(a=HOURLY, b=HOURLY)
    duly("pause", "a", "--reason", "do not resume")
    duly("pause", "--all", "--reason", "maintenance")
    return lambda: [task["name"] for task in duly.json("list") if task["paused_at"]]


def test_resuming_all_in_a_script_names_a_task_with_its_own_reason(duly, paused):
    result = duly("resume", "--all", "--json")
    assert "Also resumed a, paused by" in result.stderr
    assert ": do not resume\n" in result.stderr
    assert "maintenance" not in result.stderr
    assert (result.stdout.split(), paused()) == (["[", '"a",', '"b"', "]"], [])


def test_keep_own_leaves_it_paused(duly, paused):
    assert re.search(r"a is still paused \(by \S+: do not resume\)\.", duly("resume", "--all", "--keep-own").stderr)
    assert paused() == ["a"]


def test_a_reason_given_during_a_pause_of_all_is_reported(duly, paused):
    result = duly("pause", "a", "b", "--reason", "broken")
    assert result.stdout == "b was paused already, and now has a pause of its own: broken\n"
    assert "Paused already: a." in result.stderr
    assert duly("pause", "b", "--reason", "again").stdout == "Nothing to change.\n"


@pytest.mark.slow
@pytest.mark.parametrize(("typed", "left"), [("\n", ["a"]), ("y\n", [])])
def test_a_terminal_is_asked(duly, paused, typed, left):
    status, shown = duly.on_terminal("resume", "--all", typed=typed)
    assert "do not resume\nResume it too? [y/N]" in shown
    assert (status, paused()) == (0, left)


def test_a_timed_pause_is_planned_listed_shown_and_cancelled(duly):
    duly.save(a=HOURLY, b=HOURLY)
    span = "from 2090-01-01 22:00 UTC until 2090-01-02 02:00 UTC"
    assert duly("pause", "--all", "--from", "2090-01-01 22:00", "--until", "02:00").stdout == f"Paused a, b {span}.\n"
    assert duly.json("pause", "a", "--for", "2h") == ["a"]
    assert [each["task"] for each in duly.json("pauses")] == ["a", "a", "b"]
    assert span in duly("show", "b").stdout
    assert f"A pause of a is still planned {span}" in duly("resume", "a").stderr
    assert duly("resume", "--all", "--planned").stdout == f"Cancelled the pause of a, b {span}.\n"
    assert "There is no timed pause" in duly("pauses").output
