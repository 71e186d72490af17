"""`why`: explaining why a task ran or did not."""

from functools import cache, partial

from duly.service.context import TopicService, When, instant
from duly.service.explain import past, present
from duly.service.explain.case import Case, Finding
from duly.service.runs.queries import RunView
from duly.service.timetables.queries import sees_timetable
from duly.service.views import View
from duly.timing.instants import MINUTE, SECOND, Micros
from duly.transitions.alerts.predictable import too_little_history


class Explanation(View):
    """Why a task ran or did not."""

    task: str
    cause: str
    """A keyword, such as `paused`, `calendar`, `lock` or `no_worker`. The manual lists them all."""
    text: str
    command: str | None
    """What fixes it, or shows more."""
    run: RunView | None
    """The run or record that the text is about."""


class ExplainService(TopicService):
    def why(self, task: str, *, at: When | None = None) -> Explanation:
        """Explain what blocks the task now, or with `at` what became of the occurrence at or nearest to that time.

        Text without an offset is read in the task's zone. It may name a second, a minute or a whole day.
        """
        with self.ctx.read() as tx:
            case = Case(tx, self.ctx.task(tx, task), self.ctx.actor, cache(partial(sees_timetable, self.ctx, tx)))
            found = present.now(case) if at is None else past.at(case, _time_range(at, tx.now, case.timezone))
            if at is None:
                found = _with_deadline(case, found)
        run = found.run and RunView.from_run(found.run, message=case.message_of(found.run))
        return Explanation(task=case.name, cause=found.cause, text=found.text, command=found.command, run=run or None)


def _with_deadline(case: Case, found: Finding) -> Finding:
    note = too_little_history(case.tx, [case.name], case.actor.sees).get(case.name)
    return found.also(note) if note else found


def _time_range(at: When, now: Micros, timezone: str) -> past.TimeRange:
    first, last = instant(at, now, timezone), instant(at, now, timezone, end_of_day=True)
    if first == last:
        first -= first % SECOND
        last = first + (SECOND if first % MINUTE else MINUTE) - 1
    return past.TimeRange(first, last)
