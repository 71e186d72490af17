"""What all services share: the store, the settings, the caller, and the checks of the caller's arguments."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import TypeVar, cast

from duly.errors import BadValue, NotFound, Refused
from duly.model.permissions import AccessRole, Actor, Visibility
from duly.model.runs.business_date import BusinessDate, local_date
from duly.model.settings import Settings
from duly.model.validation.names import did_you_mean
from duly.store.admin import audit
from duly.store.admin.audit import AuditEvent
from duly.store.database import Store
from duly.store.definitions import revisions, tasks
from duly.store.runs import runs
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros, from_micros, span, to_micros
from duly.timing.text import shown

When = datetime | str
"""An aware instant, or text such as `2027-01-05 06:30` or `*-2d`."""

LOCK_TIMEOUT = 2.0
"""After this many seconds a command lets go of its own locks, and then tries again."""

_LONGEST_DELAY = timedelta(days=36_525)
_Word = TypeVar("_Word", bound=str)


@dataclass(frozen=True, slots=True)
class ServiceContext:
    """One caller's access to the store. Its lookups treat what the caller may not see as missing."""

    store: Store
    settings: Settings
    actor: Actor = field(default_factory=Actor.local)

    @property
    def task_filter(self) -> Callable[[str, str], bool] | None:
        """The test of whether the caller sees a task, given its project and name, or None if they see all."""
        return None if self.actor.projects is None else self.actor.sees

    def read(self, role: AccessRole = "viewer") -> AbstractContextManager[Tx]:
        """Check the caller's role, and open a read transaction."""
        self.actor.require(role)
        return self.store.read()

    def now(self) -> Micros:
        """Return the time by the store's clock, which decides what is due."""
        with self.store.read() as tx:
            return tx.now

    def write(
        self, role: AccessRole, *, dry_run: bool = False, connection: object = None
    ) -> AbstractContextManager[Tx]:
        """Check the caller's role, and open a write transaction; for a dry run, a read transaction.

        The calling method is `@retried`. With an application's `connection`, it joins that one's transaction.
        """
        self.actor.require(role)
        if connection is not None:
            return self.store.join(connection)
        return self.store.read() if dry_run else self.store.write(lock_timeout=LOCK_TIMEOUT)

    def audit(
        self,
        tx: Tx,
        action: str,
        kind: str,
        name: str,
        project: str | None = None,
        detail: str | None = None,
        *,
        reason: str | None = None,
    ) -> None:
        """Add one event to the audit trail, under the caller's name."""
        self.audit_all(tx, [AuditEvent(action, kind, name, project, detail)], reason)

    def audit_all(self, tx: Tx, events: Sequence[AuditEvent], reason: str | None = None) -> None:
        audit.record(tx, tx.now, self.actor.name, events, reason and storable(reason, "The reason"))

    def task(self, tx: Tx, name: str, *, lock: bool = False) -> TaskRecord:
        return self.tasks(tx, [name], lock=lock)[0]

    def tasks(self, tx: Tx, names: Collection[str], *, lock: bool = False) -> list[TaskRecord]:
        """Look tasks up by name, or raise NotFound."""
        names = list(dict.fromkeys(storable(name, "The task's name") for name in names))
        found = tasks.named(tx, names, lock=lock)
        return [self.visible(tx, name, found.get(name)) for name in names]

    def visible(self, tx: Tx, name: str, found: TaskRecord | None) -> TaskRecord:
        """Return what was found under a task's name, or raise NotFound."""
        if found is None or not self.actor.sees(found.project, found.name):
            hint = did_you_mean(name, tasks.names(tx, self.actor.visibility))
            raise NotFound(f"There is no task {name!r}.{hint or ' `duly list` shows them all.'}")
        return found

    def project_of_history(self, tx: Tx, task: str) -> str:
        """Return a task's project. A removed task's history stays, so only a name with no runs is a mistake."""
        latest = runs.search(tx, runs.RunFilter(task, visible=self.actor.visibility), 1)
        return (latest[0] if latest else self.task(tx, task)).project

    def run(self, tx: Tx, run_id: int, *, lock: bool = False) -> RunRecord:
        if isinstance(run_id, str) and not run_id.isdecimal():
            raise BadValue(
                f"A run's id is a number, and {shown(run_id)} is not. `runs` and `cancel` take a key as key=."
            )
        run = runs.get(tx, run_id, lock=lock)
        if run is None or not self.actor.sees(run.project, run.task):
            raise NotFound(self._why_no_run(tx, run_id))
        return run

    def task_of_run(self, tx: Tx, run: RunRecord) -> TaskRecord:
        """Return a run's task. A later task of the same name is another one."""
        task = tasks.get(tx, run.task)
        if task and not revisions.is_of_existing_task(tx, run.task, run.revision):
            raise Refused(
                f"Run {run.id} belongs to a task {run.task} that was deleted, not to the one that has its name now. "
                "Start a new run of that one."
            )
        return self.visible(tx, run.task, task)

    def _why_no_run(self, tx: Tx, run_id: int) -> str:
        advice = "To keep runs longer, raise `keep_runs` or `keep_runs_for`, in the task or in the settings."
        if self.actor.projects is None and 0 < int(run_id) < runs.highest_id(tx):  # to others, a hidden run is like any
            return f"There is no run {run_id}: it was pruned, unless its transaction has not committed. {advice}"
        return f"There is no run {run_id}; it may have been pruned. `duly runs` shows the latest. {advice}"

    def visibility(self, project: str | None = None) -> Visibility:
        """Return the tasks to show: those that the caller sees, within one project if it is given."""
        return self.actor.visibility._replace(within=project and storable(project, "The project's name"))


class TopicService:
    """The operations on one topic. Each topic has a module of its own, so that a command loads only what it uses."""

    def __init__(self, ctx: ServiceContext) -> None:
        self.ctx = ctx


def storable(text: str, what: str) -> str:
    """Check that the store can hold the text, and normalize it: macOS writes an accent as two characters."""
    if not isinstance(text, str):
        raise BadValue(f"{what} must be text, and {'a function' if callable(text) else shown(text)} is not.")
    if len(text) > 2000:
        raise BadValue(f"{what} is longer than 2,000 characters. Shorten it.")
    if found := re.search("[\0\ud800-\udfff]", text):
        raise BadValue(f"{what} holds a character that is not text, U+{ord(found[0]):04X}. Type it again.")
    return unicodedata.normalize("NFC", text)


def instant(when: When | timedelta, now: Micros, timezone: str | None = None, *, end_of_day: bool = False) -> Micros:
    """Convert a time to microseconds. Text without an offset is read in `timezone`, or else in the machine's."""
    if isinstance(when, timedelta):
        if abs(when) > _LONGEST_DELAY:
            raise BadValue(f"A delay is at most 100 years, and this one is {when.days:,} days.")
        return now + span(when)
    if isinstance(when, datetime):
        if when.utcoffset() is None:
            raise BadValue(f"{when} has no time zone. Give an aware datetime, or text.")
        return to_micros(when)
    if not isinstance(when, str):
        raise BadValue(f"{when!r} is not a time. Give an aware datetime, a timedelta, or text such as '06:30'.")
    from duly.timing.local_zone import UnknownLocalZone, machine_zone
    from duly.timing.relative_times import parse_moment
    from duly.timing.zones import zone

    def read_in(name: str) -> Micros:
        return to_micros(parse_moment(when, now=from_micros(now), zone=zone(name), end_of_day=end_of_day))

    try:
        return read_in(timezone or machine_zone())
    except UnknownLocalZone:
        if read_in("UTC") != read_in("Asia/Kathmandu"):  # `*-2h`, or a time with an offset, is the same anywhere
            raise
        return read_in("UTC")


def business_date_of(day: date | str, now: Micros, timezone: str | None = None) -> BusinessDate:
    """Check a date that a caller gave. `today`, `yesterday` and `*-3d` are read in `timezone`, or the machine's."""
    from duly.timing.local_zone import machine_zone
    from duly.timing.relative_times import is_relative, parse_date

    if isinstance(day, datetime):
        raise BadValue(f"A business date has no time of day. Give a date, such as {day.date()}.")
    if (
        isinstance(day, str)
        and day.strip().lower().startswith(("today", "yesterday", "tomorrow", "*"))
        and is_relative(day)
    ):
        return local_date(instant(day, now, timezone), timezone or machine_zone())
    return parse_date(str(day)).isoformat()


def checked_page(limit: int | None, offset: int = 0) -> None:
    if not (0 <= offset < 2**31 and (limit is None or 0 < limit < 2**31)):
        raise BadValue(f"A limit is 1 or more, and an offset 0 or more; these are {limit} and {offset}.")


def one_of(word: str, choices: Collection[_Word], what: str) -> _Word:
    """Return the choice that the word names, whatever its letter case, or raise BadValue."""
    if (tidy := word.strip().lower().replace(" ", "_")) not in choices:
        hint = did_you_mean(word, choices) or f" Use one of: {', '.join(choices)}."
        raise BadValue(f"{word!r} is not a {what}.{hint}")
    return cast(_Word, tidy)


def split_words(words: str | Collection[str] | None) -> Collection[str]:
    """Accept a list of words, or one text with commas between them."""
    return words.split(",") if isinstance(words, str) else words or ()
