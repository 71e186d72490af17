"""Showing timetables, their periods and their entries.

`timetable`.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.common import Changing, Commands
from duly.cli.context import service
from duly.cli.options import AsJson, JsonParams, Limit, Params, Reason, names_of, parameters
from duly.cli.output.format import Clock, as_json, joined, moment, typed
from duly.cli.output.tables import Cell, facts, table
from duly.cli.output.terminal import Styled, note, say, show_json, state

if TYPE_CHECKING:
    from duly.service.timetables.queries import EntryView, PeriodView, TimetableDetail, TimetableView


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


commands = Commands()

Name = Annotated[
    str, typer.Argument(metavar="NAME", help="The timetable's name.", autocompletion=names_of("timetable"))
]
Entry = Annotated[str, typer.Argument(metavar="ENTRY", help="The entry's name, which by default is its task's.")]


@commands.group("duly timetable", "duly timetable start night", "duly timetable show night", has_default=True)
def timetable(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List timetables, or operate one."""
    if ctx.invoked_subcommand:
        return
    from duly.service.timetables.queries import TimetableQueryService

    (show_json if as_json else show_timetables)(service(ctx, TimetableQueryService).timetables())


@timetable.add("duly timetable show night", "duly timetable show night --period 12")
def show(
    ctx: typer.Context,
    name: Name,
    period: Annotated[int | None, typer.Option(metavar="ID", help="An earlier period.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the live state of each entry."""
    from duly.service.timetables.queries import TimetableQueryService

    (show_json if as_json else show_timetable)(service(ctx, TimetableQueryService).show_timetable(name, period))


@timetable.add("duly timetable periods night")
def periods(ctx: typer.Context, name: Name, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List the periods, newest first."""
    from duly.service.timetables.queries import TimetableQueryService

    (show_json if as_json else show_periods)(service(ctx, TimetableQueryService).timetable_periods(name, limit=limit))


@timetable.add("duly timetable start night", kind=Changing)
def start(ctx: typer.Context, name: Name, reason: Reason = None, as_json: AsJson = False) -> None:
    """Make it active. Entries whose time has passed are missed."""
    from duly.service.timetables.commands import TimetableService

    (show_json if as_json else show_timetable)(service(ctx, TimetableService).start_timetable(name, reason=reason))


@timetable.add("duly timetable stop night", kind=Changing)
def stop(ctx: typer.Context, name: Name, reason: Reason = None, as_json: AsJson = False) -> None:
    """End the period at once. Its runs go on as runs of their own."""
    from duly.service.timetables.commands import TimetableService

    (show_json if as_json else show_timetable)(service(ctx, TimetableService).stop_timetable(name, reason=reason))


@timetable.add("duly timetable suspend night --recursive --reason 'bad input'", kind=Changing)
def suspend(
    ctx: typer.Context,
    name: Name,
    recursive: Annotated[
        bool, typer.Option("--recursive", help="Also hold packages under way before their next step.")
    ] = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Start no further entries until it is resumed."""
    from duly.service.timetables.commands import TimetableService

    detail = service(ctx, TimetableService).suspend_timetable(name, recursive=recursive, reason=reason)
    (show_json if as_json else show_timetable)(detail)


@timetable.add("duly timetable resume night", kind=Changing)
def resume(ctx: typer.Context, name: Name, reason: Reason = None, as_json: AsJson = False) -> None:
    """End a suspension. Entries whose time came meanwhile start now."""
    from duly.service.timetables.commands import TimetableService

    (show_json if as_json else show_timetable)(service(ctx, TimetableService).resume_timetable(name, reason=reason))


@timetable.add("duly timetable set night backup --at 23:30", "duly timetable set night backup --skip", kind=Changing)
def set_(
    ctx: typer.Context,
    name: Name,
    entry: Entry,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="The start time, as in a task file.")] = None,
    param: Params = None,
    param_json: JsonParams = None,
    calendar: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The calendar, or '' for none.", autocompletion=names_of("calendar")),
    ] = None,
    skip: Annotated[bool | None, typer.Option(help="Leave the entry out, or take it in again.")] = None,
    keep: Annotated[bool, typer.Option("--keep", help="For later periods too.")] = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Change an entry for this period."""
    from duly.service.timetables.commands import TimetableService

    params = parameters(param, param_json)
    view = service(ctx, TimetableService).set_timetable_entry(
        name, entry, at=at, params=params, calendar=calendar, skip=skip, keep=keep, reason=reason
    )
    (show_json if as_json else show_entry)(view)


@timetable.add("duly timetable reset night backup", kind=Changing)
def reset(ctx: typer.Context, name: Name, entry: Entry, reason: Reason = None, as_json: AsJson = False) -> None:
    """Run an entry at once that was missed or skipped, or has ended."""
    from duly.service.timetables.commands import TimetableService

    (show_json if as_json else show_entry)(
        service(ctx, TimetableService).reset_timetable_entry(name, entry, reason=reason)
    )


@timetable.add("duly timetable run night backup", kind=Changing)
def run(ctx: typer.Context, name: Name, entry: Entry, reason: Reason = None, as_json: AsJson = False) -> None:
    """Start an entry now, whatever its state and conditions."""
    from duly.service.timetables.commands import TimetableService

    (show_json if as_json else show_entry)(
        service(ctx, TimetableService).run_timetable_entry(name, entry, reason=reason)
    )
