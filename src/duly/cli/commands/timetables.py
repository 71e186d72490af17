"""The command `timetable`."""

from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.common import Changing, Commands
from duly.cli.context import services
from duly.cli.options import JsonParams, Limit, Params, Reason, argument, names_of, option, parameters
from duly.cli.output.format import Clock, backticked, joined, json_text
from duly.cli.output.tables import Cell, show_fields, show_list, table
from duly.cli.output.terminal import Styled, note, printed_json, say, state
from duly.text import format_instant, format_span

if TYPE_CHECKING:
    from duly.service.timetables.queries import EntryView, PeriodView, TimetableDetail, TimetableView

commands = Commands()

Name = Annotated[str, argument("NAME", "The timetable's name.", names_of("timetable"))]
Entry = Annotated[str, argument("ENTRY", "The entry's name. An entry is named after its task by default.")]


@commands.group("duly timetable", "duly timetable start night", "duly timetable show night")
def timetable() -> None:
    """List timetables, or operate one."""
    empty = "There is no timetable. Define one under `timetables:` in a task file."
    found = services.timetable_queries.timetables()
    show_list(found, _timetable_row, empty, fold=("fault", "schedule", "entries"))


@timetable.add("duly timetable show night", "duly timetable show night --period 12")
def show(name: Name, period: Annotated[int | None, option("--period ID", "Show this earlier period.")] = None) -> None:
    """Show the live state of each entry."""
    _show_timetable(services.timetable_queries.show_timetable(name, period))


@timetable.add("duly timetable periods night")
def periods(name: Name, limit: Limit = 50) -> None:
    """List the periods, newest first."""
    found = services.timetable_queries.timetable_periods(name, limit=limit)
    empty = "It has had no period yet. `duly timetable start NAME` begins one."
    show_list(found, _period_row, empty, fold=("entries",))


@timetable.add("duly timetable start night", kind=Changing)
def start(name: Name, reason: Reason = None) -> None:
    """Activate a timetable. Entries whose time has passed count as missed."""
    _show_timetable(services.timetables.start_timetable(name, reason=reason))


@timetable.add("duly timetable stop night", kind=Changing)
def stop(name: Name, reason: Reason = None) -> None:
    """End the period now. Its unfinished runs continue as ordinary runs."""
    _show_timetable(services.timetables.stop_timetable(name, reason=reason))


@timetable.add("duly timetable suspend night --recursive --reason 'bad input'", kind=Changing)
def suspend(
    name: Name,
    recursive: Annotated[bool, option("--recursive", "Also hold running tasks before their next step.")] = False,
    reason: Reason = None,
) -> None:
    """Start no further entries until it is resumed."""
    _show_timetable(services.timetables.suspend_timetable(name, recursive=recursive, reason=reason))


@timetable.add("duly timetable resume night", kind=Changing)
def resume(name: Name, reason: Reason = None) -> None:
    """Resume a timetable. Entries that became due meanwhile start now."""
    _show_timetable(services.timetables.resume_timetable(name, reason=reason))


@timetable.add("duly timetable set night backup --at 23:30", "duly timetable set night backup --skip", kind=Changing)
def set_(
    name: Name,
    entry: Entry,
    at: Annotated[str | None, option("--at TIME", "The start time, as in a task file.")] = None,
    param: Params = None,
    param_json: JsonParams = None,
    calendar: Annotated[
        str | None, option("--calendar NAME", "The calendar, or '' for none.", names_of("calendar"))
    ] = None,
    skip: Annotated[bool | None, typer.Option(help="Skip the entry, or stop skipping it.")] = None,
    keep: Annotated[bool, option("--keep", "Keep the change for later periods too.")] = False,
    reason: Reason = None,
) -> None:
    """Change an entry for this period."""
    params = parameters(param, param_json)
    view = services.timetables.set_timetable_entry(
        name, entry, at=at, params=params, calendar=calendar, skip=skip, keep=keep, reason=reason
    )
    _show_entry(view)


@timetable.add("duly timetable reset night backup", kind=Changing)
def reset(name: Name, entry: Entry, reason: Reason = None) -> None:
    """Run a missed, skipped or ended entry now."""
    _show_entry(services.timetables.reset_timetable_entry(name, entry, reason=reason))


@timetable.add("duly timetable run night backup", kind=Changing)
def run(name: Name, entry: Entry, reason: Reason = None) -> None:
    """Start an entry now, ignoring its state and conditions."""
    _show_entry(services.timetables.run_timetable_entry(name, entry, reason=reason))


def _timetable_row(timetable: "TimetableView", clock: Clock) -> dict[str, Cell]:
    return {
        "name": timetable.name,
        "state": state(timetable.state),
        "period": timetable.period.id if timetable.period else None,
        "next start": clock(timetable.next_start),
        "entries": _counts(timetable.period) if timetable.period else None,
        "schedule": f"{timetable.schedule} ({timetable.timezone})",
        "fault": timetable.fault,
    }


def _show_timetable(timetable: "TimetableDetail") -> None:
    if printed_json(timetable):
        return
    period, clock = timetable.period, Clock()
    since = format_instant(timetable.suspended_at)
    suspended = f"by {timetable.suspended_by} at {since}" if since else None
    span = format_span(period.begins_at, period.ends_at) if period else None
    say(Styled(timetable.name, "bold"))
    show_fields(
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
    clock.note_zone()
    missed = [entry.name for entry in timetable.entries if entry.state == "missed"]
    if timetable.state == "stopped":
        note(f"\n{backticked('timetable', 'start', timetable.name)} makes it active.")
    elif missed and period and period.state == "current":
        note(f"\n{backticked('timetable', 'reset', timetable.name, missed[0])} runs a missed entry at once.")


def _show_entry(entry: "EntryView") -> None:
    if not printed_json(entry):
        clock = Clock()
        table([_entry_row(entry, clock)], fold=("detail", "params", "calendar", "task"))
        clock.note_zone()


def _period_row(period: "PeriodView", clock: Clock) -> dict[str, Cell]:
    return {
        "id": period.id,
        "state": state(period.state),
        "begins": clock(period.begins_at),
        "ends": clock(period.closed_at if period.state == "stopped" else period.ends_at),
        "entries": _counts(period),
    }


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
        "params": json_text(entry.params or None),
        "detail": joined(
            f"from period {entry.carried_from}" if entry.carried_from else None,
            f"continued in period {entry.carried_to}" if entry.carried_to else None,
            f"started by {entry.started_by}" if entry.started_by else None,
            f"changed by {entry.changed_by}" if entry.changed_by else None,
            entry.message or entry.reason,
        ),
    }
