"""Why a task ran or did not."""

from functools import cache, partial

from duly.service.context import When, instant
from duly.service.explain import past, present
from duly.service.explain.case import Case
from duly.service.runs.queries import RunView
from duly.service.timetables.queries import TimetableViews
from duly.service.views import View
from duly.timing.instants import MINUTE, SECOND, Micros


class Explanation(View):
    task: str
    cause: str
    """A keyword, such as `paused`, `calendar`, `lock` or `no_worker`. The manual lists them all."""
    text: str
    command: str | None
    """What mends it, or shows more."""
    run: RunView | None
    """The run or record that the text is about."""


class Explaining(TimetableViews):
    def why(self, task: str, *, at: When | None = None) -> Explanation:
        """What blocks the task now, or with `at` what became of the occurrence at or nearest to that time.

        Text without an offset is read in the task's zone. It may name a second, a minute or a whole day.
        """
        with self._reading() as tx:
            case = Case(tx, self._task(tx, task), self._actor, cache(partial(self._sees_timetable, tx)))
            found = present.now(case) if at is None else past.at(case, _asked(at, tx.now, case.timezone))
        run = found.run and RunView.from_run(found.run, message=case.message_of(found.run))
        return Explanation(task=case.name, cause=found.cause, text=found.text, command=found.command, run=run or None)


def _asked(at: When, now: Micros, timezone: str) -> past.Asked:
    first, last = instant(at, now, timezone), instant(at, now, timezone, end_of_day=True)
    if first == last:
        first -= first % SECOND
        last = first + (SECOND if first % MINUTE else MINUTE) - 1
    return past.Asked(first, last)
