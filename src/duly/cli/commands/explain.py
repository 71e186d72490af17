"""The commands `next`, `why` and `forecast`. Given a schedule, `next` touches no store."""

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

from duly.cli.common import Commands
from duly.cli.context import services
from duly.cli.options import AnyTask, Project, Task, argument, option, task_names
from duly.cli.output.format import Clock, backticked
from duly.cli.output.tables import Cell, heading, table
from duly.cli.output.terminal import Styled, note, printed_json, say, state, warn
from duly.text import format_elapsed, format_instant

if TYPE_CHECKING:
    from duly.app.schedule import Schedule
    from duly.service.explain.forecast import ForecastRun, ForecastSummary

commands = Commands()
_MEANT_AS_SCHEDULE = re.compile(r"(?i)[*?,/#]|^\s*(@|every\s|\d\S*\s+\d)")


@commands.add("duly next backup", "duly next '30 6 * * mon-fri' --timezone Europe/Berlin --count 10")
def next_(
    text: Annotated[str, argument("SCHEDULE", "A task's name, a cron expression, or 'every 10s'.", task_names)],
    timezone: Annotated[
        str | None, option("--timezone ZONE", "An IANA name. By default the task's, or the machine's.")
    ] = None,
    after: Annotated[str | None, option("--after TIME", "Begin after this time instead of now.")] = None,
    count: Annotated[int, option("--count -n N", "How many times to show.", min=1, max=10_000)] = 5,
    is_task: Annotated[
        bool, option("--task", "Treat SCHEDULE as a task's name, even if it looks like a schedule.")
    ] = False,
) -> None:
    """Describe a schedule in words, and show its next times."""
    from duly.timing.relative_times import parse_moment
    from duly.timing.zones import zone

    timezone = timezone and zone(timezone).key
    if schedule := None if is_task else _as_schedule(text, timezone):
        local, now = zone(schedule.spec.timezone or "UTC"), datetime.now(UTC)
        times = schedule.upcoming(parse_moment(after, now=now, zone=local) if after else now, count)
        description, own_zone, paused = schedule.describe(), local.key, False
    else:
        found = services.tasks.next(text, after=after, count=count)
        times = [at.astimezone(zone(timezone)) for at in found.times] if timezone else found.times
        description, own_zone, paused = found.schedule, found.timezone, found.paused
    exact = [at.isoformat(timespec="microseconds") for at in times]
    if not printed_json({"schedule": description, "timezone": own_zone, "times": exact, "paused": paused}):
        say(Styled(description, "bold"), f" ({own_zone})")
        for at in times:
            say(f"  {at:%a} {format_instant(at, timezone or own_zone)}")
    if paused and not times:
        note(f"{text} is paused, so it has no next time. {backticked('resume', text)} resumes it.")
    elif not times:
        note("This schedule has no future times.")
    for warning in schedule.warnings() if schedule else ():
        warn(warning)


@commands.add("duly why backup", "duly why backup --at '2027-01-05 02:30'")
def why(
    task: Task,
    at: Annotated[
        str | None, option("--at TIME", "Ask about the occurrence at this time or on this day, in the task's zone.")
    ] = None,
) -> None:
    """Explain why a task is not running, or what happened at a past time."""
    found = services.explain.why(task, at=at)
    if printed_json(found):
        return
    say(found.text)
    if found.command:
        say("  ", Styled(found.command, "bold"))


@commands.add("duly forecast", "duly forecast --for 30d --project finance")
def forecast(
    task: AnyTask = None,
    span: Annotated[str, option("--for SPAN", "How far to look ahead, up to 400d.")] = "7d",
    project: Project = None,
) -> None:
    """Show what will run, including the expected waits and skips."""
    found = services.forecast.forecast(span, task=task, project=project)
    if printed_json(found):
        return
    clock = Clock()
    table((_run_row(run, clock) for run in found.runs), fold=("note", "starts"))
    if found.summaries:
        heading("Not listed one by one")
        table((_summary_row(each, clock) for each in found.summaries), fold=("note", "schedule"))
    clock.note_zone()
    if not (found.runs or found.summaries):
        note(f"Nothing will run until {format_instant(found.until)}. `duly list` shows what is due when.")
    for text in found.notes:
        note(text)


def _as_schedule(text: str, timezone: str | None) -> "Schedule | None":
    """Parse the text as a schedule, or return None if it seems to be a task's name."""
    from duly.app.schedule import Schedule
    from duly.timing.local_zone import machine_zone

    try:
        Schedule(text, timezone=timezone)
    except ValueError:
        if _MEANT_AS_SCHEDULE.search(text):
            raise
        return None
    return Schedule(text, timezone=timezone or machine_zone())


def _run_row(run: "ForecastRun", clock: Clock) -> dict[str, Cell]:
    seconds = (run.ends_at - run.starts_at).total_seconds() if run.starts_at and run.ends_at else None
    return {
        "due": clock(run.due_at),
        "task": run.task,
        "state": state(run.state, f"{run.state} ×{run.count:,}" if run.count > 1 else run.state),
        "starts": clock(run.starts_at) if run.starts_at != run.due_at else None,
        "takes": format_elapsed(seconds) if run.measured else None,
        "note": run.note,
    }


def _summary_row(summary: "ForecastSummary", clock: Clock) -> dict[str, Cell]:
    return {
        "task": summary.task,
        "schedule": summary.schedule,
        "runs": summary.count,
        "first": clock(summary.first_at),
        "note": summary.note,
    }
