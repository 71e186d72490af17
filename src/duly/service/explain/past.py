"""`why --at`: what became of the occurrence at a given time, or will."""

from collections import Counter
from typing import NamedTuple

from duly.model.timetables.periods import parse_start_time
from duly.service.explain import present
from duly.service.explain.case import Case, Finding
from duly.store.runs import runs
from duly.store.tables.runs import RunRecord
from duly.store.tables.timetables import EntryRecord
from duly.store.timetables import entries, timetables
from duly.text import command_line
from duly.timing.instants import DAY, HOUR, MINUTE, Micros
from duly.timing.text import listed
from duly.timing.timeline import Slot
from duly.transitions.schedules.pause_history import pause_at, pause_now
from duly.transitions.timetables.periods import bounds_of, unwritten

_MAX_READ = 500
_LOOK_BACK = 100


class TimeRange(NamedTuple):
    """All that the typed time may mean: a second, a minute or a day."""

    first: Micros
    last: Micros

    @property
    def is_day(self) -> bool:
        return self.last - self.first > HOUR

    def contains(self, instant: Micros) -> bool:
        return self.first <= instant <= self.last


def at(case: Case, asked: TimeRange) -> Finding:
    """Explain the occurrence in that range of time, or why there is none."""
    slot = _next_slot(case, asked.first - 1)
    if slot and slot.at > asked.last:
        slot = None
    return (
        _recorded(case, asked, slot)
        or _in_timetable(case, asked)
        or (_unrecorded(case, slot) if slot else None)
        or _nothing_due(case, asked)
    )


def _next_slot(case: Case, after: Micros) -> Slot | None:
    return case.timeline.next_slot(after) if case.timeline else None


def _recorded(case: Case, asked: TimeRange, slot: Slot | None) -> Finding | None:
    """Explain by the run records of that time, if there are any."""
    rows = list(runs.since(case.tx, case.name, asked.first, _MAX_READ, last=asked.last))
    if slot and not any(row.occurrence == slot.at for row in rows) and (span := _covering(case, slot.at, slot)):
        return case.of_run(span, slot.at)
    if not rows and slot is None:
        # Under an earlier schedule, or for events, nothing says which instants a record stands for.
        span = _covering(case, asked.first, None)
        if span and span.origin == "schedule" and span.source != f"s{case.task.epoch or 0:x}":
            return case.of_run(span)
    own = [row for row in rows if row.origin != "hand"]
    if not own and (not rows or slot):
        return None
    rows = own or rows
    # A later run for the same instant, as after a reset, is the one that counts.
    latest_rows = list({row.occurrence: row for row in rows}.values())
    unsuccessful = next((row for row in latest_rows if row.state != "succeeded"), None)
    chosen = (unsuccessful or latest_rows[-1]) if asked.is_day else latest_rows[0]
    found = case.of_run(chosen, chosen.due_at)
    if asked.is_day and len(latest_rows) > 1:
        counts = Counter(row.state for row in latest_rows)
        scope = f"Of its first {_MAX_READ} records" if len(rows) == _MAX_READ else "Of its records"
        found = found.also(f"{scope} that day: {', '.join(f'{count} {state}' for state, count in counts.items())}.")
    return found


def _covering(case: Case, instant: Micros, slot: Slot | None) -> RunRecord | None:
    """Find the record of skips that covers the instant. After an outage, missed and closed days' records overlap."""
    for row in case.last_runs(instant, _LOOK_BACK):
        if (row.last_due_at or 0) >= instant and (slot is None or slot.closed == (row.reason == "calendar")):
            return None if _paused_then(case, instant) else row
    return None


def _paused_then(case: Case, instant: Micros) -> Finding | None:
    pause = pause_at(case.tx, case.task, instant)
    if pause is None and instant <= (case.task.cursor or 0):  # a resume by hand skips its own instant too
        pause = pause_at(case.tx, case.task, instant - 1)
    if pause is None:
        return None
    words = f"paused {pause.describe(case.timezone)}"
    text = f"{case.name} was paused at {case.when(instant)}: it had been {words}. Resuming does not catch up."
    return Finding(
        "paused", text, command_line("resume", case.name) if case.task.paused_at else case.run_command(instant)
    )


def _unrecorded(case: Case, slot: Slot) -> Finding | None:
    """Explain an occurrence that has no record."""
    task, when = case.task, case.when(slot.at)
    if slot.at <= case.now and (paused := _paused_then(case, slot.at)):
        return paused
    if slot.closed:
        text = f"{case.name} does not run at {when}, since {case.closed_on(slot.at)}."
        return Finding("calendar", text, case.run_command(slot.at))
    if slot.at > (task.cursor or 0):
        if pause := pause_now(case.tx, task, slot.due):
            is_ahead = pause.begins_at > case.now
            words = (
                f"{'will be' if is_ahead else 'is' if pause.until else 'was'} paused {pause.describe(case.timezone)}"
            )
            fix = command_line("resume", case.name, *["--planned"] * is_ahead)
            return Finding("paused", f"{case.name} would be due at {when}, but {words}.", fix)
        if slot.due > case.now:
            return Finding("not_yet", f"{case.name} is due at {case.when(slot.due)}, which is in the future.")
        if not case.waits.has_scheduler:
            return Finding(
                "no_scheduler", f"{case.name} was due at {when}, but no scheduler is alive.", command_line("serve")
            )
        return Finding("starting", f"{case.name} was due at {when}, and the scheduler has not processed it yet.")
    if task.epoch and slot.at < task.epoch - 1 and task.epoch > task.created_at:
        return None  # the schedule has been edited since, so this slot never was one
    return Finding("pruned", f"{case.name} was due at {when}, but the record of that has been pruned or purged.")


def _in_timetable(case: Case, asked: TimeRange) -> Finding | None:
    for entry in entries.of_task(case.tx, case.name, asked.first, asked.last, 1):
        return _of_entry(case, entry)
    for name, spec in case.timetables.items():
        latest = next(iter(timetables.periods_of(case.tx, name, 1)), None)
        for row in unwritten(case.tx, timetables.get(case.tx, name), latest) if latest else ():
            if row.task == case.name and asked.contains(row.due_at):
                return _of_entry(case, row)
        then = next(iter(timetables.periods_of(case.tx, name, 1, opened_until=asked.last)), None)
        grid, known_day = spec.grid, spec.first_day or (bounds_of(latest).day if latest else None)
        dues = [
            due
            for bounds in {grid.around(instant, known_day) for instant in asked}
            for entry in spec.entries
            if entry.task == case.name
            and (due := grid.place(parse_start_time(entry.at), bounds))
            and asked.contains(due)
        ]
        if not dues or (then and min(dues) < (then.closed_at or then.ends_at)):
            continue
        subject = f"{case.name} is scheduled at {case.when(min(dues))} in {case.timetable_words(name)}"
        is_active = latest is not None and latest.closed_at is None
        if then is None and (oldest := timetables.oldest_period(case.tx, name)) and oldest.opened_by is None:
            return Finding("pruned", f"{subject}, whose records from that time have been pruned.")
        if then is None or then.closed_at is not None:
            fix = case.run_command(min(dues)) if is_active else case.timetable_command("start", name)
            verb = "was" if min(dues) <= case.now else "is"
            return Finding("timetable_stopped", f"{subject}, which {verb} not active.", fix)
        if min(dues) > case.now:
            return Finding("not_yet", f"{subject}, in a future period.")
        return Finding("no_scheduler", f"{subject}, but no scheduler has processed that period.", command_line("serve"))
    return None


def _of_entry(case: Case, entry: EntryRecord) -> Finding:
    if entry.run_id and (run := runs.get(case.tx, entry.run_id)):
        return case.of_run(run)
    words = case.timetable_words(entry.timetable)
    state = timetables.get(case.tx, entry.timetable)
    period = timetables.period(case.tx, entry.timetable, entry.period_id)
    if entry.state == "waiting" and state and period:
        subject = f"{case.name} is scheduled at {case.when(entry.due_at)} in {words}"
        if state.suspended_at:
            fix = case.timetable_command("resume", entry.timetable)
            return Finding("timetable_suspended", f"{subject}, which is suspended.", fix)
        if entry.due_at <= case.now and not case.waits.has_scheduler:
            return Finding("no_scheduler", f"{subject}, but no scheduler is alive.", command_line("serve"))
        return present.of_waiting_entry(case, period, entry)
    ending = entry.state if entry.state in ("succeeded", "failed") else f"was {entry.state}"
    text = f"The entry of {case.name} at {case.when(entry.due_at)} in {words} {ending}."
    if entry.message and case.sees_timetable(entry.timetable):
        text += f" {case.message_of(entry)}"
    cause = {"stopped": "timetable_stopped", "suspended": "timetable_suspended"}.get(entry.reason or "", entry.reason)
    return Finding(entry.state if entry.started_at or not cause else cause, text)


def _nothing_due(case: Case, asked: TimeRange) -> Finding:
    task = case.task
    when = f"on {case.day(asked.first)}" if asked.is_day else f"at {case.when(asked.first)}"
    before, after = _previous_slot(case, asked.first), _next_slot(case, asked.last)
    for slot in (before, after):
        if slot and slot.nominal != slot.at and asked.contains(slot.nominal):
            found = at(case, TimeRange(slot.at, slot.at))
            moved = f"It was moved to {case.when(slot.at)}, since {case.closed_on(slot.nominal)}."
            return found._replace(cause="moved", text=f"{case.name} is not due {when}. {moved} {found.text}")
    near = [*case.last_runs(asked.first, 1), *runs.since(case.tx, case.name, asked.last, 1)]
    nearest = min(near, key=lambda row: abs(row.due_at - asked.first), default=None)
    if nearest and not asked.is_day and abs(nearest.due_at - asked.first) < MINUTE:
        return case.of_run(nearest)
    if task.revision is None:
        return present.now(case)
    if asked.last < task.created_at and all(row.occurrence > asked.last for row in near):
        return Finding("not_saved", f"{case.name} did not exist {when}: it was saved at {case.when(task.created_at)}.")
    if case.timeline is None and asked.first <= case.now and (paused := _paused_then(case, asked.first)):
        return paused
    if task.ends_at is not None and asked.first > task.ends_at:
        text = f"{case.name} is not due {when}: its schedule ends at {case.when(task.ends_at)}."
        return Finding("ended", text, command_line("run", case.name))
    return _not_due(case, asked, when, near, (before, after))


def _not_due(
    case: Case, asked: TimeRange, when: str, near: list[RunRecord], slots: tuple[Slot | None, Slot | None]
) -> Finding:
    was = "was" if asked.first <= case.now else "is"
    text = f"{case.name} {was} not due {when}"
    if closed := case.closed_on(asked.first):
        text += f": {closed}"
    elif case.task.kind == "event":
        text = f"No event set {case.name} off {when}"
    elif case.task.kind in ("file", "webhook"):
        text = f"No {case.task.kind} started {case.name} {when}"
    edited = case.timeline is not None and case.task.created_at < (case.task.epoch or 0) > asked.last
    if edited and not any(row.occurrence < asked.first for row in near):
        text = f"{case.name} has no record {when}, and its schedule has been edited since"
    times = [row.due_at for row in near] if edited or not any(slots) else [slot.at for slot in slots if slot]
    if not times:
        return Finding("not_due", f"{text}. {present.next_start(case).text}")
    closest = min(times, key=lambda instant: abs(instant - asked.first))
    text += (
        f". The nearest {'times are' if len(times) > 1 else 'time is'} {listed([case.when(each) for each in times])}."
    )
    run = next((row for row in near if closest in (row.occurrence, row.due_at)), None)
    found = Finding("not_due", text, command_line("why", case.name, "--at", case.iso_time(closest)), run)
    return found.also(case.of_run(run, closest).text) if run else found


def _previous_slot(case: Case, instant: Micros) -> Slot | None:
    for reach in (DAY, 40 * DAY, 1500 * DAY) if case.timeline else ():
        if case.timeline and (latest := case.timeline.backlog(instant - reach, instant - 1, 1).latest):
            return latest[0]
    return None
