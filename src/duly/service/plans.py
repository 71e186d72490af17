"""Working out each new timing's plan, which is also how a schedule is found to be sound."""

from dataclasses import replace

from duly.errors import BadValue
from duly.model.calendar import CalendarSpec
from duly.model.schedule import ScheduleSpec
from duly.store.tasks import Plan
from duly.timing.instants import Micros, from_micros
from duly.transitions import planning
from duly.transitions.saving import TaskEdit


class Planner:
    def __init__(self, now: Micros, calendars: dict[str, CalendarSpec]) -> None:
        self._now = now
        self._saved_at = from_micros(now)
        self._calendars = calendars
        self._of_new_tasks: dict[str | None, tuple[Plan, list[str]]] = {}

    def plan(self, edit: TaskEdit, schedule: ScheduleSpec | None) -> list[str]:
        """Sets `edit.plan` if the timing is new, and returns the warnings. `schedule` has its zone filled in."""
        before, rule = edit.before, edit.face.rule
        if planning.same_timing(before.rule if before else None, rule):
            return []
        if schedule is None:
            edit.plan = Plan(cursor=before.cursor if before else None)
            return []
        if schedule.calendar and schedule.calendar not in self._calendars:
            return []  # reported as unknown or broken
        if before or schedule.jitter:
            edit.plan, warnings = self._work_out(edit, schedule)
        else:
            alike = edit.body.schedule and edit.body.schedule + edit.face.timezone
            if alike not in self._of_new_tasks:
                self._of_new_tasks[alike] = self._work_out(edit, schedule)
            edit.plan, warnings = self._of_new_tasks[alike]
        return warnings

    def _work_out(self, edit: TaskEdit, schedule: ScheduleSpec) -> tuple[Plan, list[str]]:
        calendar = self._calendars[schedule.calendar] if schedule.calendar else None
        timeline = schedule.timeline(saved_at=self._saved_at, calendar=calendar, seed=edit.name)
        paused = edit.begins_paused or (edit.before is not None and edit.before.paused_at is not None)
        plan = planning.on_saving(self._now, schedule, timeline, edit.before, paused)
        warnings = schedule.warnings()
        if plan.next_run is None and not (schedule.event or schedule.at_startup):
            if replace(timeline, end=None).next_open(timeline.start - 1) is None:
                raise BadValue(f"this schedule never fires ({edit.face.sentence}). Check its days, months and years.")
            if timeline.next_open(plan.cursor or 0) is None:
                warnings.append("this schedule has no time left to run. Check its 'start' and 'end'.")
        return plan, warnings
