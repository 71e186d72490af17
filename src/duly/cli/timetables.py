"""`timetable`."""

from typing import Annotated

import typer

from duly.cli.commands import Changing, Commands
from duly.cli.options import AsJson, JsonParams, Limit, Params, Reason, names_of, parameters
from duly.cli.store import service
from duly.cli.terminal import show_json
from duly.cli.timetable_views import show_entry, show_periods, show_timetable, show_timetables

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
    from duly.service.timetable_views import TimetableViews

    (show_json if as_json else show_timetables)(service(ctx, TimetableViews).timetables())


@timetable.add("duly timetable show night", "duly timetable show night --period 12")
def show(
    ctx: typer.Context,
    name: Name,
    period: Annotated[int | None, typer.Option(metavar="ID", help="An earlier period.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the live state of each entry."""
    from duly.service.timetable_views import TimetableViews

    (show_json if as_json else show_timetable)(service(ctx, TimetableViews).show_timetable(name, period))


@timetable.add("duly timetable periods night")
def periods(ctx: typer.Context, name: Name, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List the periods, newest first."""
    from duly.service.timetable_views import TimetableViews

    (show_json if as_json else show_periods)(service(ctx, TimetableViews).timetable_periods(name, limit=limit))


@timetable.add("duly timetable start night", kind=Changing)
def start(ctx: typer.Context, name: Name, reason: Reason = None, as_json: AsJson = False) -> None:
    """Make it active. Entries whose time has passed are missed."""
    from duly.service.timetables import Timetables

    (show_json if as_json else show_timetable)(service(ctx, Timetables).start_timetable(name, reason=reason))


@timetable.add("duly timetable stop night", kind=Changing)
def stop(ctx: typer.Context, name: Name, reason: Reason = None, as_json: AsJson = False) -> None:
    """End the period at once. Its runs go on as runs of their own."""
    from duly.service.timetables import Timetables

    (show_json if as_json else show_timetable)(service(ctx, Timetables).stop_timetable(name, reason=reason))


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
    from duly.service.timetables import Timetables

    detail = service(ctx, Timetables).suspend_timetable(name, recursive=recursive, reason=reason)
    (show_json if as_json else show_timetable)(detail)


@timetable.add("duly timetable resume night", kind=Changing)
def resume(ctx: typer.Context, name: Name, reason: Reason = None, as_json: AsJson = False) -> None:
    """End a suspension. Entries whose time came meanwhile start now."""
    from duly.service.timetables import Timetables

    (show_json if as_json else show_timetable)(service(ctx, Timetables).resume_timetable(name, reason=reason))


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
    from duly.service.timetables import Timetables

    params = parameters(param, param_json)
    view = service(ctx, Timetables).set_timetable_entry(
        name, entry, at=at, params=params, calendar=calendar, skip=skip, keep=keep, reason=reason
    )
    (show_json if as_json else show_entry)(view)


@timetable.add("duly timetable reset night backup", kind=Changing)
def reset(ctx: typer.Context, name: Name, entry: Entry, reason: Reason = None, as_json: AsJson = False) -> None:
    """Run an entry at once that was missed or skipped, or has ended."""
    from duly.service.timetables import Timetables

    (show_json if as_json else show_entry)(service(ctx, Timetables).reset_timetable_entry(name, entry, reason=reason))


@timetable.add("duly timetable run night backup", kind=Changing)
def run(ctx: typer.Context, name: Name, entry: Entry, reason: Reason = None, as_json: AsJson = False) -> None:
    """Start an entry now, whatever its state and conditions."""
    from duly.service.timetables import Timetables

    (show_json if as_json else show_entry)(service(ctx, Timetables).run_timetable_entry(name, entry, reason=reason))
