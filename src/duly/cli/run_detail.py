"""One run with its attempts, steps and items."""

from typing import TYPE_CHECKING

import typer

from duly.cli.runs import progress_of
from duly.cli.store import service
from duly.cli.tables import Cell, facts, heading, table
from duly.cli.terminal import Styled, note, say, show_json, state
from duly.cli.wording import Clock, as_json, joined, length, moment, size, typed, with_distance

if TYPE_CHECKING:
    from duly.service.run_views import AttemptView, PartView, RunDetail

_MOST_ITEMS = 100
_ORIGINS = {
    "schedule": "its schedule",
    "event": "an event",
    "timetable": "a timetable",
    "hand": "hand",
    "catch_up": "the chunk before it",
    "backfill": "a backfill",
    "reaction": "a broken expectation",
}


def show_run(ctx: typer.Context, run_id: int, wants_json: bool) -> None:
    from duly.service.run_views import RunViews

    run = service(ctx, RunViews).show_run(run_id)
    if wants_json:
        show_json(run)
        return
    say(Styled(f"Run {run.id} of {run.task}", "bold"))
    _show_facts(run)
    clock = Clock()
    if len(run.attempts) > 1:
        heading("Attempts")
        rows = ({"attempt": each.attempt, **_outcome(each, clock), "worker": each.worker} for each in run.attempts)
        table(rows, fold=("worker", "detail"))
    if run.steps:
        heading("Steps")
        table(({"step": each.step, **_part(each, clock)} for each in run.steps), fold=("result", "detail"))
    if run.items:
        heading("Items")
        items = sorted(run.items, key=lambda each: each.state != "failed")[:_MOST_ITEMS]
        table(
            ({"step": each.step, "item": each.item, **_part(each, clock)} for each in items), fold=("result", "detail")
        )
        if len(run.items) > _MOST_ITEMS:
            note(f"These are {_MOST_ITEMS} of {len(run.items):,} items, failed ones first. --json has them all.")
    if run.state == "failed":
        note(f"\n{typed('logs', '--run', run.id)} shows its output, and {typed('retry', run.id)} tries it again.")


def _show_facts(run: "RunDetail") -> None:
    several = f"{run.count:,}, the last due {moment(run.last_due_at)}" if run.count > 1 else None
    facts(
        {
            "State": state(run.state, joined(run.state, run.reason and f"({run.reason})", by=" ")),
            "Message": run.message,
            "Waiting": run.waiting,
            "Progress": progress_of(run),
            "Started by": joined(
                _ORIGINS.get(run.origin, run.origin), run.started_by and f"({run.started_by})", by=" "
            ),
            "Cause": ", ".join(f"{key} {value}" for key, value in (run.cause or {}).items()),
            "Due": with_distance(run.due_at),
            "Nominal time": moment(run.nominal_at) if run.nominal_at != run.due_at else None,
            "Occurrences": several,
            "Next try": with_distance(run.not_before) if run.state == "queued" else None,
            "Started": moment(run.started_at),
            "Ended": moment(run.ended_at),
            "Duration": length(run.duration),
            "Window": f"{moment(run.window_start)} → {moment(run.window_end)}" if run.window_end else None,
            "Read": _rows(run.rows_read, run.read_time),
            "Written": _rows(run.rows_written, run.write_time),
            "Errors": run.errors or None,
            "Exit code": run.exit_code,
            "CPU time": length(run.cpu_time),
            "Peak memory": size(run.peak_memory),
            "Worker": run.worker,
            "Revision": f"{run.revision}{' (draft)' * run.draft}",
            "Parameters": as_json(run.params or None),
            "Result": as_json(run.result),
        }
    )


def _rows(count: int | None, seconds: float | None) -> str:
    return joined(None if count is None else f"{count:,} rows", length(seconds), by=" in ")


def _outcome(each: "AttemptView | PartView", clock: Clock) -> dict[str, Cell]:
    took = (each.ended_at - each.started_at).total_seconds() if each.started_at and each.ended_at else None
    return {
        "state": state(each.state),
        "started": clock(each.started_at),
        "took": length(took),
        "detail": each.message or each.reason,
    }


def _part(part: "PartView", clock: Clock) -> dict[str, Cell]:
    return {**_outcome(part, clock), "result": as_json(part.result)}
