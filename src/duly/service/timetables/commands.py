"""Starting, stopping and suspending timetables, and changing their entries."""

import json
from collections.abc import Callable, Mapping
from shlex import quote
from typing import Any

from pydantic import ValidationError

from duly.errors import BadValue, NotFound, Refused
from duly.model.secrets import escape_references
from duly.model.timetables.periods import parse_start_time
from duly.model.timetables.spec import EntrySpec, TimetableSpec
from duly.model.validation.names import did_you_mean
from duly.service.context import TopicService, storable
from duly.service.runs.arguments import checked_params
from duly.service.runs.parameters import check_stored_params
from duly.service.runs.start_checks import refuse_external
from duly.service.timetables.queries import EntryView, TimetableDetail, timetable_detail, timetable_name
from duly.service.transactions import retried, work_off
from duly.store.definitions import shared_definitions, tasks
from duly.store.tables.timetables import EntryRecord, PeriodRecord, TimetableRecord
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx
from duly.text import format_instant
from duly.transitions.definitions import catalog
from duly.transitions.definitions.save import SharedEdit, save_definitions
from duly.transitions.timetables import advance, periods
from duly.transitions.timetables.entries import closed_day, new_row, start_by_hand, timing_of

_NOT_STARTED = ("waiting", "missed", "skipped")
_NO_CHANGE = "There is nothing to change. Give a start time, parameters or a calendar, or skip the entry."


class TimetableService(TopicService):
    def start_timetable(self, name: str, *, reason: str | None = None) -> TimetableDetail:
        """Begin a period. Entries whose time has passed are recorded as missed. An active timetable stays as it is."""

        def start(tx: Tx, name: str) -> None:
            state = timetables.lock(tx, name)
            if state.suspended_at:
                raise Refused(f"The timetable {name} is suspended. To resume it: duly timetable resume {quote(name)}")
            if state.period_id is None:
                advance.start_timetable(tx, tx.now, state, _definition(tx, name), self.ctx.actor.name)
                self.ctx.audit(tx, "start", "timetable", name, reason=reason)

        return self._operate(name, start)

    def stop_timetable(self, name: str, *, reason: str | None = None) -> TimetableDetail:
        """End the period now. Its unfinished runs continue as ordinary runs."""

        def stop(tx: Tx, name: str) -> None:
            if timetables.lock(tx, name).period_id is not None:
                advance.stop_timetable(tx, tx.now, name, self.ctx.actor.name)
                self.ctx.audit(tx, "stop", "timetable", name, reason=reason)

        return self._operate(name, stop)

    def suspend_timetable(self, name: str, *, recursive: bool = False, reason: str | None = None) -> TimetableDetail:
        """Start no further entries. With `recursive`, running tasks also stop before their next step."""
        reason = reason and storable(reason, "The reason")

        def suspend(tx: Tx, name: str) -> None:
            state, _ = self._active(tx, name)
            if state.suspended_at is None or (recursive and not state.holds_steps):
                since = state.suspended_at or tx.now
                who = {"suspended_by": self.ctx.actor.name, "suspend_reason": reason or state.suspend_reason}
                timetables.update(tx, name, suspended_at=since, holds_steps=recursive, **who)
                self.ctx.audit(
                    tx, "suspend", "timetable", name, None, "recursive" if recursive else None, reason=reason
                )

        return self._operate(name, suspend)

    def resume_timetable(self, name: str, *, reason: str | None = None) -> TimetableDetail:
        """End a suspension. The entries of this period whose time came during the suspension start now."""

        def resume(tx: Tx, name: str) -> None:
            if self._active(tx, name)[0].suspended_at is not None:
                advance.resume_timetable(tx, tx.now, name)
                self.ctx.audit(tx, "resume", "timetable", name, reason=reason)

        return self._operate(name, resume)

    def reset_timetable_entry(self, name: str, entry: str, *, reason: str | None = None) -> EntryView:
        """Run an entry at once that was missed or skipped, or has ended. The task's conditions apply."""
        return self._start_entry(name, entry, "reset", reason)

    def run_timetable_entry(self, name: str, entry: str, *, reason: str | None = None) -> EntryView:
        """Start an entry now, whatever its state, its calendar and its task's conditions. It still takes its locks.

        An entry that was waiting does not start again at its time.
        """
        return self._start_entry(name, entry, "run", reason)

    @retried
    def set_timetable_entry(
        self,
        name: str,
        entry: str,
        *,
        at: str | None = None,
        params: Mapping[str, Any] | None = None,
        calendar: str | None = None,
        skip: bool | None = None,
        keep: bool = False,
        reason: str | None = None,
    ) -> EntryView:
        """Change an entry for this period, or with `keep` in the definition too.

        `params` are added to the entry's own, and an empty `calendar` removes the calendar. An entry that was
        missed or skipped waits again if its time is ahead. `keep` alone keeps what the entry has in this period.
        """
        with self.ctx.write("operator") as tx:
            name, entry = timetable_name(self.ctx, tx, name), storable(entry, "The entry's name")
            changes = _changes(tx, at, params, calendar, skip)
            if keep:
                tx.lock("definitions")
            if keep and not changes:
                return self._keep_entry(tx, name, entry, reason)
            if not changes:
                raise BadValue(_NO_CHANGE)
            if keep and timetables.lock(tx, name).period_id is None:
                view = self._change_definition(tx, name, entry, changes)
            else:
                state, period = self._active(tx, name)
                row = _own_entry(tx, period, entry)
                kept = self._change_definition(tx, name, entry, changes) if keep else None
                if row is not None:
                    self._change_in_period(tx, state, period, row, changes, keep)
                    advance.advance_batch(tx, tx.now, name)
                elif kept is None:
                    raise _no_entry(tx, name, entry, period)
                view = kept if kept and row is None else self._entry(tx, name, entry)
            what = ", ".join(f"{key} {list(it) if key == 'params' else it}" for key, it in changes.items())
            self.ctx.audit(tx, "set", "timetable", name, None, f"{entry}: {what}{', kept' * keep}"[:500], reason=reason)
            return view

    def _keep_entry(self, tx: Tx, name: str, entry: str, reason: str | None) -> EntryView:
        state = timetables.lock(tx, name)
        row = _own_entry(tx, self._active(tx, name)[1], entry) if state.period_id else None
        if row is None or row.changed_by is None:
            raise BadValue(_NO_CHANGE)
        spec = _changed(row.spec, {})
        kept = _changes(tx, spec.at, spec.params, spec.calendar or "", spec.skip)
        self._change_definition(tx, name, entry, kept, escape=bool(row.verbatim))
        self.ctx.audit(tx, "set", "timetable", name, None, f"{entry}: kept as it is in this period", reason=reason)
        return self._entry(tx, name, entry)

    def _operate(self, name: str, change: Callable[[Tx, str], None]) -> TimetableDetail:
        """Commit a change, start or record the entries that it has made due, and show the result."""
        name, is_behind = self._commit(name, change)
        if is_behind:
            work_off(self.ctx.store, lambda tx: advance.advance_batch(tx, tx.now, name))
        with self.ctx.read() as tx:
            return timetable_detail(self.ctx, tx, name)

    @retried
    def _commit(self, name: str, change: Callable[[Tx, str], None]) -> tuple[str, bool]:
        with self.ctx.write("operator") as tx:
            name = timetable_name(self.ctx, tx, name)
            change(tx, name)
            return name, advance.advance_batch(tx, tx.now, name)

    def _active(self, tx: Tx, name: str) -> tuple[TimetableRecord, PeriodRecord]:
        """Lock the timetable and bring it up to date. Returns it and its current period."""
        state = advance.catch_up(tx, tx.now, timetable_name(self.ctx, tx, name))
        period = timetables.period(tx, state.name, state.period_id or 0)
        if period is None:
            raise Refused(f"The timetable {name} is not active. Start it: duly timetable start {quote(name)}")
        return state, period

    def _entry(self, tx: Tx, name: str, entry: str) -> EntryView:
        return next(
            view
            for view in timetable_detail(self.ctx, tx, name).entries
            if view.name == entry and not view.carried_from
        )

    @retried
    def _start_entry(self, name: str, entry: str, action: str, reason: str | None) -> EntryView:
        entry = storable(entry, "The entry's name")
        with self.ctx.write("operator") as tx:
            state, period = self._active(tx, name)
            row = _own_entry(tx, period, entry)
            if row is None and action == "run" and (spec := _definition(tx, state.name).entry(entry)):
                project = self.ctx.task(tx, spec.task).project
                entries.add(tx, state.name, period.id, [new_row(tx, period, spec, tx.now, project)])
                row = _own_entry(tx, period, entry)
            if row is None:
                raise _no_entry(tx, state.name, entry, period)
            if action == "reset" and row.state in ("waiting", "queued", "running"):
                raise Refused(
                    f"The entry {entry} is {row.state}, so there is nothing to reset. "
                    f"To start it now anyway: duly timetable run {quote(state.name)} {quote(entry)}"
                )
            task = self.ctx.task(tx, row.task)
            if task.revision is None:
                raise Refused(f"{task.name} is only a draft. Deploy it: duly deploy {quote(task.name)}")
            refuse_external(task.name, bool(task.report_within))
            run_id = start_by_hand(tx, tx.now, state, row, task, self.ctx.actor.name, unconditional=action == "run")
            self.ctx.audit(tx, action, "timetable", state.name, None, f"{entry}: run {run_id}", reason=reason)
            return self._entry(tx, state.name, entry)

    def _change_in_period(
        self,
        tx: Tx,
        state: TimetableRecord,
        period: PeriodRecord,
        row: EntryRecord,
        changes: dict[str, Any],
        keep: bool,
    ) -> None:
        timing = timing_of(period)
        # An operator must not read a secret by naming it, and the definition's own references must still resolve.
        literal = bool(row.verbatim) or ("params" in changes and not _names_secret(row.spec.get("params")))
        spec = _changed(row.spec, changes if literal else _escaped(changes))
        _check_params(tx, spec, changes, literal=literal)
        values: dict[str, Any] = {"spec": spec.to_data(), "changed_by": self.ctx.actor.name, "verbatim": literal}
        due_at: int | None = row.due_at
        if "at" in changes:
            timing.grid.check(parse_start_time(spec.at))
            due_at = timing.grid.place(parse_start_time(spec.at), periods.bounds_of(period))
        ahead = due_at is not None and due_at >= tx.now
        movable = row.state in _NOT_STARTED and row.started_by is None
        if "at" in changes and not keep and not (ahead and movable):
            ends = format_instant(period.ends_at, timing.timezone or "UTC")
            why = (
                f"{spec.at} is not a future time in this period, which ends at {ends}"
                if movable
                else f"It is {row.state}"
            )
            raise Refused(
                f"The entry {row.name} cannot be moved. {why}. Pass --keep to change later periods, "
                f"or start it now: duly timetable run {quote(state.name)} {quote(row.name)}"
            )
        if due_at is not None and (row.state == "waiting" or (movable and ahead and due_at != row.due_at)):
            values |= dict.fromkeys(("reason", "message", "run_id", "ended_at"))
            earlier = None if "calendar" in changes else row.closed_day
            values |= {"state": "waiting", "due_at": due_at}
            values["closed_day"] = closed_day(tx, period, spec.calendar, due_at, earlier)
        entries.update(tx, row.id, **values)
        moved = _own_entry(tx, period, row.name)
        if moved and moved.state == "waiting" and moved.due_at < tx.now and moved.due_at != row.due_at:
            message = f"{self.ctx.actor.name} moved it to a time that had passed."
            advance.miss_quietly(tx, tx.now, state, period, moved, message)

    def _change_definition(
        self, tx: Tx, name: str, entry: str, changes: dict[str, Any], *, escape: bool = True
    ) -> EntryView:
        tx.memo.pop("catalog", None)  # it was read before the lock on definitions
        spec = _definition(tx, name)
        if (old := spec.entry(entry)) is None:
            raise _no_entry(tx, name, entry, None)
        new = _changed(old.to_data(), _escaped(changes) if escape else changes)
        _check_params(tx, new, changes, literal=False)
        spec.grid.check(parse_start_time(new.at))
        edited = spec.model_copy(update={"entries": tuple(new if each is old else each for each in spec.entries)})
        stored = next(row for row in shared_definitions.everything(tx) if (row.kind, row.name) == ("timetable", name))
        edit = SharedEdit("timetable", name, edited, stored.written_by, stored.body)
        save_definitions(tx, tx.now, self.ctx.actor.name, [edit])
        return EntryView.of(**{**new.to_data(), "name": entry})


def _definition(tx: Tx, name: str) -> TimetableSpec:
    spec = catalog.current(tx).timetables.get(name)
    if spec is None:
        raise Refused(f"The timetable {name} has been removed, or cannot be read. Apply its file again.")
    return spec


def _own_entry(tx: Tx, period: PeriodRecord, entry: str) -> EntryRecord | None:
    return entries.named(tx, period.timetable, period.id, entry)


def _no_entry(tx: Tx, name: str, entry: str, period: PeriodRecord | None) -> NotFound:
    if period:
        names, where = [row.name for row in entries.of_periods(tx, name, period.id, period.id)], "this period"
    else:
        names, where = [each.key for each in _definition(tx, name).entries], "its definition"
    hint = did_you_mean(entry, set(names) - {entry}) or f" `duly timetable show {quote(name)}` lists them."
    return NotFound(f"The timetable {name} has no entry {entry!r} in {where}.{hint}")


def _changes(
    tx: Tx, at: str | None, params: Mapping[str, Any] | None, calendar: str | None, skip: bool | None
) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if at is not None:
        changes["at"] = str(parse_start_time(at))
    if params:
        changes["params"] = checked_params(params)
    if calendar is not None:
        known = catalog.current(tx).calendars
        changes["calendar"] = storable(calendar, "The calendar's name") or None
        if calendar and changes["calendar"] not in known:
            raise NotFound(f"There is no calendar {calendar!r}.{did_you_mean(calendar, known)}")
    if skip is not None:
        changes["skip"] = skip
    return changes


def _changed(data: Mapping[str, Any], changes: Mapping[str, Any]) -> EntrySpec:
    params = {**data.get("params", {}), **changes.get("params", {})}
    try:
        return EntrySpec.model_validate({**data, **changes, "params": params})
    except ValidationError as error:
        first = error.errors()[0]
        raise BadValue(
            f"{'.'.join(map(str, first['loc'][:2]))}: {first['msg'].removeprefix('Value error, ')}."
        ) from None


def _check_params(tx: Tx, entry: EntrySpec, changes: Mapping[str, Any], *, literal: bool) -> None:
    if "params" in changes and (task := tasks.get(tx, entry.task)):
        check_stored_params(tx, task, entry.params, literal=literal)


def _names_secret(params: Mapping[str, Any] | None) -> bool:
    return "${" in json.dumps(params)


def _escaped(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Escape `${` in parameters that join those of a definition, where it begins a secret's name."""
    return {**changes, "params": escape_references(changes.get("params", {}))}
