"""Finds the other definitions that a definition refers to."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from duly.model.actions.base import connection_names
from duly.model.bundle import KeyPath, Kind
from duly.model.tasks.task import Task
from duly.model.timetables.spec import TimetableSpec
from duly.model.validation.fields import Definition


class Reference(NamedTuple):
    """A use of another definition's name, with the path of its key."""

    kind: Kind
    name: str
    path: KeyPath
    role: Literal["event", "step", "follows", "use"] = "use"


def references(spec: Definition) -> Iterator[Reference]:
    if isinstance(spec, Task):
        yield from _of_task(spec)
    elif isinstance(spec, TimetableSpec):
        for index, entry in enumerate(spec.entries):
            yield Reference("task", entry.task, ("entries", index, "task"))
            if entry.calendar:
                yield Reference("calendar", entry.calendar, ("entries", index, "calendar"))
            for name in entry.expect.tasks_to_run() if entry.expect else ():
                yield Reference("task", name, ("entries", index, "expect"))
            for name in entry.expect.calendars() if entry.expect else ():
                yield Reference("calendar", name, ("entries", index, "expect", "success_every", "calendar"))


def _of_task(task: Task) -> Iterator[Reference]:
    if schedule := task.schedule:
        if schedule.calendar:
            yield Reference("calendar", schedule.calendar, ("schedule", "calendar"))
        for name in schedule.event.tasks if schedule.event else ():
            yield Reference("task", name, ("schedule", "event", "tasks"), "event")
    for name in dict.fromkeys(task.window.follows) if task.window else ():
        yield Reference("task", name, ("window", "follows"), "follows")
    for index, use in enumerate(task.locks):
        yield Reference("lock", use.name, ("locks", index))
    for index, condition in enumerate(task.when):
        if condition.succeeded:
            yield Reference("task", condition.succeeded, ("when", index, "succeeded"))
    for name in task.notify.to if task.notify else ():
        yield Reference("channel", name, ("notify",))
    for name in task.expect.tasks_to_run() if task.expect else ():
        yield Reference("task", name, ("expect",))
    for name in task.expect.calendars() if task.expect else ():
        yield Reference("calendar", name, ("expect", "success_every", "calendar"))
    for index, step in enumerate(task.steps):
        if step.task:
            yield Reference("task", step.task, ("steps", index, "task"), "step")
    for index, work in enumerate(task.steps or (task,)):
        path: KeyPath = ("steps", index) if task.steps else ()
        for action in (work, work.undo):
            for name in action.data_action.connections() if action and action.data_action else ():
                yield Reference("connection", name, path)
        for name in connection_names(work.for_each.connection) if work.for_each else ():
            yield Reference("connection", name, (*path, "for_each", "connection"))
