"""The service's own messages, as the console words them."""

import re

import pytest

from duly.errors import DulyError

NIGHT = {"timezone": "UTC", "entries": [{"task": "job", "at": "22:00"}]}
FOR_THE_COMMAND_LINE = re.compile(r"--[a-z]|duly [a-z]|task file|under ['`]")


def test_advice_names_no_command_and_no_flag(world, visit):
    world.save({"timetables": {"night": NIGHT, "day": NIGHT}}, job={"locks": ["db"]}, busy={"locks": ["disk"]})
    world.save(inbox={"schedule": {"file": "in/*.csv"}})
    world.save(draft=True, job={"description": "A draft."}, sketch={})
    world.start_timetable("night")
    world.hold_lock("db")
    running = world.run("busy")
    world.claim()
    mistakes = [
        lambda: world.show("absent"),
        lambda: world.run("sketch"),
        lambda: world.run("busy", draft=True),
        lambda: world.run("inbox"),
        lambda: world.retry(running.id),
        lambda: world.delete("busy"),
        lambda: world.deploy("job", revision=9),
        lambda: world.hold_lock("db"),
        lambda: world.free_lock("disk"),
        lambda: world.hold_lock("absent"),
        lambda: world.delete_user("nobody"),
        lambda: world.test_channel("absent"),
        lambda: world.show_timetable("absent"),
        lambda: world.suspend_timetable("day"),
        lambda: world.reset_timetable_entry("night", "job"),
        lambda: world.set_timetable_entry("night", "job", at="09:00"),
        lambda: world.import_text("tasks: {job: {command: other}}", "yaml"),
        lambda: world.import_text("0 3 * * * root backup\n", "crontab"),
        lambda: world.save_task("new", "{command: a, schedule: {every: 1h, calendar: absent}}", version=None),
    ]
    said = world.run("job").notes[:1]
    for mistake in mistakes:
        with pytest.raises(DulyError) as raised:
            mistake()
        said.append(str(raised.value))
    assert all(map(FOR_THE_COMMAND_LINE.search, said)), said

    reword = "async said => said.map((await import(new URL('wording.js', document.scripts[0].src))).forConsole)"
    assert [text for text in visit("/account").evaluate(reword, said) if FOR_THE_COMMAND_LINE.search(text)] == []
