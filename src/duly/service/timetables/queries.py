"""Listing and showing timetables and their periods."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from pydantic import Field

from duly.errors import NotFound
from duly.model.tasks.references import references
from duly.model.timetables.spec import TimetableSpec
from duly.model.validation.names import did_you_mean
from duly.service.context import ServiceContext, TopicService, checked_page, storable
from duly.service.timetables.next_period import Difference, differences
from duly.service.timetables.next_starts import first_in_later_periods
from duly.service.views import Instant, Seconds, View
from duly.store.definitions import tasks
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.timetables import EntryRecord, PeriodRecord
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx
from duly.timing.instants import span
from duly.transitions.definitions import catalog
from duly.transitions.timetables import periods
from duly.transitions.timetables.entries import skip_reason, timing_of

EntryState = Literal[
    "waiting", "held", "queued", "running", "succeeded", "failed", "cancelled", "skipped", "missed", "unknown"
]


class EntryView(View):
    """One entry of a timetable, in one period."""

    name: str
    task: str
    at: str
    """The start time as it is written."""
    due_at: Instant | None = None
    """None while the timetable has never been started."""
    state: EntryState = "waiting"
    """`held` has passed its time while the timetable is suspended."""
    reason: str | None = None
    """For an entry that still waits: why it would be skipped as things stand."""
    message: str | None = None
    calendar: str | None = None
    params: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    skip: bool = False
    run_id: int | None = None
    """None too once the run has been pruned."""
    started_at: Instant | None = None
    ended_at: Instant | None = None
    started_by: str | None = None
    changed_by: str | None = None
    carried_from: int | None = None
    """The earlier period that it belongs to: its run was unfinished at the turnaround."""
    carried_to: int | None = None


class PeriodView(View):
    """One period of a timetable."""

    id: int
    timetable: str
    state: Literal["current", "ended", "stopped"]
    begins_at: Instant
    ends_at: Instant
    opened_at: Instant
    """Later than `begins_at` where the timetable was started within the period."""
    opened_by: str | None
    closed_at: Instant | None
    closed_by: str | None
    counts: dict[str, int]
    """Of its entries, by state."""


class TimetableView(View):
    """A timetable, with its current or last period."""

    name: str
    state: Literal["stopped", "active", "suspended"]
    description: str | None
    schedule: str
    """Its period and turnaround in words."""
    length: Seconds
    timezone: str
    period: PeriodView | None
    """The current period, or else the last one; in `show_timetable`, the one that was asked for."""
    next_start: Instant | None
    """Of an entry in the current period, or else in a later one."""
    suspended_at: Instant | None = None
    suspended_by: str | None = None
    suspend_reason: str | None = None
    recursive: bool = False
    """The suspension also holds the later steps of packages."""
    fault: str | None = None
    """Why the scheduler cannot work on it."""


class TimetableDetail(TimetableView):
    """A timetable with the entries of one period."""

    entries: list[EntryView]
    next_period: list[Difference] = Field(default_factory=list)
    """How the definition differs from the current period."""


class TimetableQueryService(TopicService):
    def timetables(self) -> list[TimetableView]:
        """List the timetables, each with its current or last period."""
        with self.ctx.read() as tx:
            details = [timetable_detail(self.ctx, tx, name) for name in _visible_names(self.ctx, tx)]
        return [TimetableView.model_validate(dict(detail)) for detail in details]

    def show_timetable(self, name: str, period: int | None = None) -> TimetableDetail:
        """Return the live state of each entry, in the current period or in the one with that id."""
        with self.ctx.read() as tx:
            return timetable_detail(self.ctx, tx, timetable_name(self.ctx, tx, name), period)

    def timetable_periods(self, name: str, *, limit: int = 50, offset: int = 0) -> list[PeriodView]:
        """List a timetable's periods, newest first."""
        checked_page(limit, offset)
        with self.ctx.read() as tx:
            name = timetable_name(self.ctx, tx, name)
            found = timetables.periods_of(tx, name, limit, offset)
            rows = _visible_entries(self.ctx, entries.of_periods(tx, name, found[-1].id, found[0].id)) if found else []
        states: dict[int, list[str]] = {period.id: [] for period in found}
        ids = sorted(states)
        for row in rows:
            for period_id in ids[bisect_left(ids, row.period_id) : bisect_right(ids, row.last_period_id)]:
                states[period_id].append(row.state)
        return [_period_view(period, states[period.id]) for period in found]


def timetable_name(ctx: ServiceContext, tx: Tx, name: str) -> str:
    """Return the name as it is stored, or raise NotFound."""
    name = storable(name, "The timetable's name")
    if not sees_timetable(ctx, tx, name):
        hint = did_you_mean(name, _visible_names(ctx, tx))
        raise NotFound(f"There is no timetable {name!r}.{hint or ' Define it under `timetables:` and apply it.'}")
    return name


def _visible_names(ctx: ServiceContext, tx: Tx) -> list[str]:
    active = {name for name, state in timetables.everything(tx).items() if state.period_id}
    return [name for name in sorted({*catalog.current(tx).timetables, *active}) if sees_timetable(ctx, tx, name)]


def sees_timetable(ctx: ServiceContext, tx: Tx, name: str) -> bool:
    """Say whether the timetable exists for the caller, who must see all of its tasks."""
    spec, state = catalog.current(tx).timetables.get(name), timetables.get(tx, name)
    if ctx.actor.projects is None or spec is None:
        return ctx.actor.projects is None and (spec is not None or state is not None)
    current = entries.of_periods(tx, name, state.period_id, state.period_id) if state and state.period_id else ()
    names = {entry.task for entry in spec.entries} | {row.task for row in current}
    names.update(each.name for each in references(spec) if each.kind == "task")  # its reactions too
    return all(ctx.actor.sees(row.project, row.name) for row in tasks.named(tx, names).values())


def _visible_entries(ctx: ServiceContext, rows: Sequence[EntryRecord]) -> list[EntryRecord]:
    """Drop the entries of other projects: an earlier period may hold tasks that the timetable no longer has."""
    return [row for row in rows if row.project is None or ctx.actor.sees(row.project, row.task)]


def timetable_detail(ctx: ServiceContext, tx: Tx, name: str, period_id: int | None = None) -> TimetableDetail:
    state = timetables.get(tx, name)
    latest = next(iter(timetables.periods_of(tx, name, 1)), None)
    period = latest if period_id is None else timetables.period(tx, name, period_id)
    if period is None and period_id is not None:
        raise NotFound(f"The timetable {name} has no period {period_id}. `duly timetable periods` lists them.")
    spec = catalog.current(tx).timetables.get(name) or _timing(latest, TimetableSpec())
    suspended = state is not None and state.suspended_at is not None
    ahead = []
    if period is None:
        views = [EntryView.of(**{**entry.to_data(), "name": entry.key}) for entry in spec.entries]
    else:
        rows = entries.of_periods(tx, name, period.id, period.id) + periods.unwritten(tx, state, period)
        rows = _visible_entries(ctx, sorted(rows, key=lambda row: row.due_at))
        known = tasks.named(tx, {row.task for row in rows if row.state == "waiting"})
        views = [_entry_view(tx, period, row, known.get(row.task), suspended) for row in rows]
        if period.closed_at is None and name in catalog.current(tx).timetables:
            ahead = differences(_timing(period, spec), [row for row in rows if row.period_id == period.id], spec)
    timing = _timing(period, spec) if period and period.closed_at is None else spec
    starts = [view.due_at for view in views if view.state == "waiting" and view.due_at and not view.reason]
    later = first_in_later_periods(tx, spec, period) if period and period.closed_at is None and not starts else None
    return TimetableDetail.of(
        state,
        name=name,
        state="suspended" if suspended else "active" if state and state.period_id else "stopped",
        description=spec.description,
        schedule=timing.describe(),
        length=span(timing.period),
        timezone=timing.timezone or "UTC",
        period=_period_view(period, (view.state for view in views)) if period else None,
        next_start=None if suspended else min(starts, default=later),
        recursive=bool(state and state.holds_steps),
        entries=views,
        next_period=ahead,
    )


def _timing(period: PeriodRecord | None, otherwise: TimetableSpec) -> TimetableSpec:
    """Return a period's timing. A record that cannot be read must not keep the list from showing its fault."""
    try:
        return timing_of(period) if period else otherwise
    except ValueError:
        return otherwise


def _period_view(period: PeriodRecord, states: Iterable[str]) -> PeriodView:
    state = "current" if period.closed_at is None else "stopped" if period.closed_by else "ended"
    return PeriodView.of(period, state=state, counts=dict(Counter(states)))


def _entry_view(tx: Tx, period: PeriodRecord, row: EntryRecord, task: TaskRecord | None, suspended: bool) -> EntryView:
    more: dict[str, Any] = {key: row.spec[key] for key in ("at", "calendar", "params", "skip") if key in row.spec}
    if row.state == "waiting":
        if against := skip_reason(tx, period, row, task, "is"):
            reason, message = against
            more |= {"reason": reason, "message": f"It will be skipped. {message}"}
        elif suspended and row.due_at <= tx.now:
            more |= {"state": "held", "message": "It starts when the timetable is resumed."}
    return EntryView.of(
        row,
        carried_from=row.period_id if row.period_id < period.id else None,
        carried_to=row.last_period_id if row.last_period_id > period.id else None,
        **more,
    )
