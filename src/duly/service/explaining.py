"""Why a task ran or did not, and what queued runs wait for."""

from collections.abc import Collection
from functools import cache, partial

from duly.errors import BadValue
from duly.service.desk import When, instant
from duly.service.run_views import RunView
from duly.service.timetable_views import TimetableViews
from duly.service.views import View
from duly.service.why import past, present
from duly.service.why.case import Case
from duly.store import explaining
from duly.timing.instants import MINUTE, SECOND, Micros
from duly.transitions.waits import Waits

MOST_RUNS = 10_000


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

    def waiting_for(self, run_ids: Collection[int]) -> dict[int, str]:
        """A sentence for each of these runs that is queued and cannot start now."""
        if len(run_ids) > MOST_RUNS:
            raise BadValue(f"These are {len(run_ids):,} runs. Ask about at most {MOST_RUNS:,} at a time.")
        with self._reading() as tx:
            rows = explaining.queued(tx, [run_id for run_id in run_ids if 0 < run_id < 2**63]) if run_ids else []
            waits = Waits(tx, tx.now, None if self._actor.projects is None else self._actor.sees)
            reasons = waits.of_all([run for run in rows if self._actor.sees(run.project)])
        return {run_id: f"Waits for {each.text}." for run_id, each in reasons.items() if each.cause != "starting"}


def _asked(at: When, now: Micros, timezone: str) -> past.Asked:
    first, last = instant(at, now, timezone), instant(at, now, timezone, end_of_day=True)
    if first == last:
        first -= first % SECOND
        last = first + (SECOND if first % MINUTE else MINUTE) - 1
    return past.Asked(first, last)
