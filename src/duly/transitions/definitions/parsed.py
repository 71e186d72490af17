"""Parsing stored JSON into models. Many tasks share a text, so each is parsed once."""

import json
from functools import lru_cache

from duly.model.schedules.calendar import CalendarSpec
from duly.model.schedules.spec import ScheduleSpec
from duly.model.tasks.task import Task
from duly.store.tables.definitions import TaskRecord
from duly.timing.instants import Micros, from_micros
from duly.timing.timeline import Timeline


@lru_cache(16_384)
def definition(text: str) -> Task:
    """Parse a task without its schedule and its parameters."""
    return Task.model_validate(json.loads(text))


@lru_cache(8192)
def schedule(rule: str) -> ScheduleSpec:
    return ScheduleSpec.model_validate(json.loads(rule))


def timeline(task: str, rule: str, anchor: Micros, calendars: dict[str, CalendarSpec]) -> Timeline:
    spec = schedule(rule)
    return _timeline(rule, anchor, calendars[spec.calendar] if spec.calendar else None, task if spec.jitter else "")


def schedule_of(task: TaskRecord) -> ScheduleSpec:
    assert task.rule is not None, "no schedule"
    return schedule(task.rule)


def timeline_of(task: TaskRecord, calendars: dict[str, CalendarSpec]) -> Timeline:
    assert task.rule is not None and task.anchor is not None, "no schedule"
    return timeline(task.name, task.rule, task.anchor, calendars)


@lru_cache(8192)
def _timeline(rule: str, anchor: Micros, calendar: CalendarSpec | None, seed: str) -> Timeline:
    return schedule(rule).timeline(saved_at=from_micros(anchor), calendar=calendar, seed=seed)
