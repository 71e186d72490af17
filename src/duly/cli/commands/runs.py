"""The command `runs`, and the output of `show --run`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from duly.cli.common import Commands
from duly.cli.context import services, usage_error, wants_json
from duly.cli.options import AnyTask, Project, Since, Until, option, words
from duly.cli.output.format import Clock, backticked, joined, json_text, seconds_since, size, with_aside, with_distance
from duly.cli.output.tables import Cell, heading, show_fields, show_list, table
from duly.cli.output.terminal import Styled, note, printed_json, say, show_file, show_json, state
from duly.model.runs.state import RunState
from duly.text import format_elapsed, format_instant, format_span, plural

if TYPE_CHECKING:
    from duly.service.runs.queries import AttemptView, PartView, RunDetail, RunView

commands = Commands()
_MAX_ITEMS = 100
_STATES = (*map(str, RunState), "pending", "ended")
_ORIGINS = {
    "schedule": "its schedule",
    "event": "an event",
    "timetable": "a timetable",
    "hand": "hand",
    "catch_up": "the chunk before it",
    "backfill": "a backfill",
    "reaction": "a broken expectation",
    "file": "a file",
    "webhook": "a webhook",
    "ping": "its own report",
}


@commands.add("duly runs", "duly runs backup --state failed --since '*-7d'", "duly runs --state pending")
def runs(
    task: AnyTask = None,
    states: Annotated[
        list[str] | None, option("--state STATE", f"Any of {', '.join(_STATES)}.", words(*_STATES))
    ] = None,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    business_date: Annotated[
        str | None, option("--business-date DATE", "Only the runs for this business date.")
    ] = None,
    key: Annotated[str | None, option("--key KEY", "Only the runs that were given this key.")] = None,
    limit: Annotated[
        int | None, option("--limit -n N", "The maximum number of runs. By default 50, or all for CSV.", min=1)
    ] = None,
    format: Annotated[
        Literal["table", "json", "csv"],
        option("--format FORMAT", "table, json, or csv for a spreadsheet.", case_sensitive=False),
    ] = "table",
) -> None:
    """List runs, newest first.

    `duly show --run ID` shows one in full.
    """
    state_list = ",".join(states or ()) or None
    wanted: dict[str, Any] = {"state": state_list, "project": project, "since": since, "until": until}
    wanted |= {"business_date": business_date, "key": key}
    if format == "csv":
        if wants_json():
            usage_error("Give --json or --format csv, not both.")
        show_file(services.import_export.export_runs(task, limit=limit, **wanted))
        return
    found = services.run_queries.runs(task, limit=limit or 50, **wanted)
    if states or project or since or until or business_date or key:
        empty = "No run matches."
    elif task and not found:
        empty = _has_not_run(task)
    else:
        empty = "Nothing has run yet. `duly list` shows what is due when."
    if format == "json":
        show_json(found)
    else:
        show_list(found, _row, empty, fold=("detail", "window", "written", "read", "attempt"))


def _has_not_run(task: str) -> str:
    why = backticked("why", task)
    if "external" in services.tasks.show(task).definition:
        return f"{task} runs elsewhere, and has not reported yet. {why} says what Duly expects."
    return f"{task} has not run yet. {why} explains why, and {backticked('run', task)} starts it now."


def _progress(run: "RunView") -> str:
    return joined(
        "stopping" if run.stopping else None,
        f"{run.progress:.0%} done" if run.progress is not None and run.state == "running" else None,
        f"{run.catch_up:.0%} caught up" if run.catch_up is not None else None,
    )


def _row(run: "RunView", clock: Clock) -> dict[str, Cell]:
    running_for = max(0, seconds_since(run.started_at)) if run.state == "running" and run.started_at else None
    return {
        "id": run.id,
        "task": run.task,
        "state": state(run.state, f"{run.state} ×{run.count:,}" if run.count > 1 else run.state),
        "due": clock(run.due_at),
        "took": format_elapsed(run.duration if running_for is None else running_for),
        "attempt": run.attempt if run.attempt > 1 else None,
        "read": run.rows_read,
        "written": run.rows_written,
        "window": clock.span(run.window_start, run.window_end),
        "detail": joined("draft" if run.draft else None, _progress(run), run.waiting or _ending(run)),
    }


def _ending(run: "RunView") -> str | None:
    return f"warning: {run.message}" if run.reason == "warning" else run.message or run.reason


def show_run(run_id: int) -> None:
    """Print one run with its attempts, steps and items."""
    run = services.run_queries.show_run(run_id)
    if printed_json(run):
        return
    say(Styled(f"Run {run.id} of {run.task}", "bold"))
    _show_details(run)
    clock = Clock()
    if len(run.attempts) > (1 if run.started_at else 0):  # a run that was queued again has no attempt in its details
        heading("Attempts")
        rows = ({"attempt": each.attempt, **_outcome(each, clock), "worker": each.worker} for each in run.attempts)
        table(rows, fold=("worker", "detail"))
    if run.steps:
        heading("Steps")
        table(({"step": each.step, **_part(each, clock)} for each in run.steps), fold=("result", "detail"))
    if run.items:
        heading("Items")
        items = sorted(run.items, key=lambda each: each.state != "failed")[:_MAX_ITEMS]
        rows = ({"step": each.step, "item": each.item, **_part(each, clock)} for each in items)
        table(rows, fold=("result", "detail"))
        if len(run.items) > _MAX_ITEMS:
            note(f"These are {_MAX_ITEMS} of {len(run.items):,} items, failed ones first. --json has them all.")
    clock.note_zone()
    if run.overrides:
        heading("Overruled")
        for override in run.overrides:
            say(f"{format_instant(override.at)}  {override.text}")
    if run.approval:
        note(f"\nAnswer with {backticked('approve', run.id)} or {backticked('reject', run.id)}.")
    if run.state == "failed":
        logs, retry = backticked("logs", "--run", run.id), backticked("retry", run.id)
        note(f"\n{logs} shows its output, and {retry} tries it again.")


def _show_details(run: "RunDetail") -> None:
    several = f"{run.count:,}, the last due {format_instant(run.last_due_at)}" if run.count > 1 else None
    show_fields(
        {
            "State": state(run.state, with_aside(run.state, run.reason)),
            "Message": run.message,
            "Waiting": run.waiting,
            "Progress": _progress(run),
            "Started by": with_aside(_ORIGINS.get(run.origin, run.origin), run.started_by),
            "Key": run.key,
            "Cause": _cause(run.cause or {}),
            "Due": with_distance(run.due_at),
            "Nominal time": format_instant(run.nominal_at) if run.nominal_at != run.due_at else None,
            "Business date": str(run.business_date),
            "Occurrences": several,
            "Next try": with_distance(run.not_before) if run.state == "queued" else None,
            "Started": format_instant(run.started_at),
            "Ended": format_instant(run.ended_at),
            "Duration": format_elapsed(run.duration),
            "Window": format_span(run.window_start, run.window_end),
            "Read": _rows(run.rows_read, run.read_time),
            "Written": _rows(run.rows_written, run.write_time),
            "Errors": run.errors or None,
            "Exit code": run.exit_code,
            "CPU time": format_elapsed(run.cpu_time),
            "Peak memory": size(run.peak_memory),
            "Worker": run.worker,
            "Revision": f"{run.revision}{' (draft)' * run.draft}",
            "Parameters": json_text(run.params or None),
            "Result": json_text(run.result),
        }
    )


def _cause(cause: dict[str, Any]) -> str:
    """Describe a run's cause. A webhook's body may be megabytes long, and is left to --json."""
    shown = {**cause, "body": "(see --json)"} if cause.get("body") is not None else cause
    return ", ".join(f"{key} {value}" for key, value in shown.items() if value is not None)


def _rows(count: int | None, seconds: float | None) -> str:
    return joined(None if count is None else plural(count, "row"), format_elapsed(seconds), by=" in ")


def _outcome(each: "AttemptView | PartView", clock: Clock) -> dict[str, Cell]:
    took = (each.ended_at - each.started_at).total_seconds() if each.started_at and each.ended_at else None
    return {
        "state": state(each.state),
        "started": clock(each.started_at),
        "took": format_elapsed(took),
        "detail": each.message or each.reason,
    }


def _part(part: "PartView", clock: Clock) -> dict[str, Cell]:
    return {**_outcome(part, clock), "result": json_text(part.result)}
