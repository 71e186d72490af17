"""Showing timetables, their periods and their entries."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from duly.cli.tables import Cell, facts, table
from duly.cli.terminal import Styled, note, say, state
from duly.cli.wording import Clock, as_json, joined, moment, typed

if TYPE_CHECKING:
    from duly.service.timetable_views import EntryView, PeriodView, TimetableDetail, TimetableView


def show_timetables(timetables: list["TimetableView"]) -> None:
    if not timetables:
        note("There is no timetable. Define one under `timetables:` in a task file.")
    clock = Clock()
    rows = (
        {
            "name": each.name,
            "state": state(each.state),
            "period": each.period.id if each.period else None,
            "next start": clock(each.next_start),
            "entries": _counts(each.period) if each.period else None,
            "schedule": f"{each.schedule} ({each.timezone})",
            "fault": each.fault,
        }
        for each in timetables
    )
    table(rows, fold=("fault", "schedule", "entries"))


def show_timetable(timetable: "TimetableDetail") -> None:
    period, clock = timetable.period, Clock()
    suspended = f"by {timetable.suspended_by} at {moment(timetable.suspended_at)}" if timetable.suspended_at else None
    span = f"{moment(period.begins_at)} → {moment(period.ends_at)}" if period else None
    say(Styled(timetable.name, "bold"))
    facts(
        {
            "Description": timetable.description,
            "State": state(timetable.state),
            "Suspended": joined(suspended, "steps too" if timetable.recursive else None, timetable.suspend_reason),
            "Fault": timetable.fault,
            "Schedule": f"{timetable.schedule} ({timetable.timezone})",
            "Period": f"{period.id}, {period.state}: {span}" if period else None,
        }
    )
    say()
    table((_entry_row(entry, clock) for entry in timetable.entries), fold=("detail", "params", "calendar", "task"))
    missed = [entry.name for entry in timetable.entries if entry.state == "missed"]
    if timetable.state == "stopped":
        note(f"\n{typed('timetable', 'start', timetable.name)} makes it active.")
    elif missed and period and period.state == "current":
        note(f"\n{typed('timetable', 'reset', timetable.name, missed[0])} runs a missed entry at once.")


def show_entry(entry: "EntryView") -> None:
    table([_entry_row(entry, Clock())], fold=("detail", "params", "calendar", "task"))


def show_periods(periods: list["PeriodView"]) -> None:
    if not periods:
        note("It has had no period yet. `duly timetable start NAME` begins one.")
    clock = Clock()
    rows: Iterator[dict[str, Cell]] = (
        {
            "id": each.id,
            "state": state(each.state),
            "begins": clock(each.begins_at),
            "ends": clock(each.closed_at if each.state == "stopped" else each.ends_at),
            "entries": _counts(each),
        }
        for each in periods
    )
    table(rows, fold=("entries",))


def _counts(period: "PeriodView") -> str:
    return ", ".join(f"{count} {word}" for word, count in period.counts.items())


def _entry_row(entry: "EntryView", clock: Clock) -> dict[str, Cell]:
    return {
        "entry": entry.name,
        "task": entry.task if entry.task != entry.name else None,
        "at": entry.at,
        "due": clock(entry.due_at),
        "state": state(entry.state),
        "run": entry.run_id,
        "calendar": entry.calendar,
        "params": as_json(entry.params or None),
        "detail": joined(
            f"from period {entry.carried_from}" if entry.carried_from else None,
            f"went on in period {entry.carried_to}" if entry.carried_to else None,
            f"started by {entry.started_by}" if entry.started_by else None,
            f"changed by {entry.changed_by}" if entry.changed_by else None,
            entry.message or entry.reason,
        ),
    }
