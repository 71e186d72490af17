"""The commands `show` and `audit`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

from duly.cli.commands.definitions import show_diff
from duly.cli.commands.runs import show_run
from duly.cli.common import Commands
from duly.cli.context import services, usage_error, wants_json
from duly.cli.options import Limit, argument, option, task_names, words
from duly.cli.output.format import Clock, backticked, joined, json_text, with_distance
from duly.cli.output.tables import Cell, heading, show_fields, show_list
from duly.cli.output.terminal import Styled, printed_json, say, show_json, state
from duly.model.history.trends import RANGES
from duly.text import format_elapsed, format_instant, format_position, format_span, plural

if TYPE_CHECKING:
    from duly.service.history.trends import Trend, TrendPoint
    from duly.service.tasks.show import AuditEntry, TaskDetail

_BARS = "▁▂▃▄▅▆▇█"
_MAX_BARS = 49

commands = Commands()


@commands.add("duly show backup", "duly show backup --history", "duly show --run 42")
def show(
    task: Annotated[str | None, argument("TASK", "The task's name.", task_names)] = None,
    run: Annotated[int | None, option("--run ID", "Show this run, with its attempts, steps and items.")] = None,
    history: Annotated[bool, option("--history", "Show the task's revisions and their diffs.")] = False,
    over: Annotated[
        str, option("--range RANGE", f"The time range of the trends: {', '.join(RANGES)}.", words(*RANGES))
    ] = "24h",
) -> None:
    """Show one task or one run in full."""
    if run is not None and task is None and not history:
        show_run(run)
    elif task is None or run is not None:
        usage_error("Name a task, or a run with --run ID. --history goes with a task.")
    elif history:
        _show_history(task)
    else:
        _show_task(task, over)


def _show_task(name: str, over: str) -> None:
    task = services.tasks.show(name)
    trend, hints = services.trends.trends(name, over), services.trends.hints(name)
    if wants_json():
        show_json({**task.model_dump(mode="json"), "hints": hints, "trend": trend})
        return
    from duly.formats.export import as_written, dump_yaml
    from duly.model.secrets import hide_passwords
    from duly.service.definitions.diff import diff

    say(Styled(task.name, "bold"))
    _show_status(task)
    show_trend(trend)
    if hints:
        heading("Hints")
        for hint in hints:
            say("  ", hint.text)
    heading("Definition")
    for line in hide_passwords(dump_yaml(as_written("task", task.definition))).splitlines():
        say("  ", line)
    if task.draft_definition and task.revision:
        heading(f"Undeployed changes, which {backticked('deploy', task.name)} deploys")
        show_diff(diff(task.definition, task.draft_definition))


def _show_status(task: "TaskDetail") -> None:
    paused = f"by {task.paused_by} at {format_instant(task.paused_at)}" if task.paused_at else None
    last = f"{with_distance(task.last_run)}, {task.last_state}, run {task.last_run_id}" if task.last_run else "never"
    failures = task.failures_in_a_row
    show_fields(
        {
            "Description": task.description,
            "State": state(task.state),
            "Paused": joined(
                paused and paused + ", holding all runs" * task.pause_holds_all, task.pause_reason, by=": "
            ),
            "Timed pauses": "; ".join(each.describe() for each in task.timed_pauses),
            "Pipeline": task.pipeline,
            "Schedule": f"{task.schedule} ({task.schedule_timezone})" if task.mode else task.schedule or "none",
            "Next run": with_distance(task.next_run),
            "Last run": last,
            "Last success": with_distance(task.last_success) if task.last_state != "succeeded" else None,
            "Last result": json_text(task.last_result),
            "Errors": joined(
                f"{task.errors:,} in the last 24h" if task.errors else None,
                f"{plural(failures, 'failure')} in a row" if failures else None,
            ),
            "Data through": with_distance(task.data_through),
            "Positions": "\n".join(f"{key}: {format_position(at)}" for key, at in task.positions.items()),
            "Backfills": "\n".join(
                f"{format_span(each.span_start, each.span_end)}, done up to {format_instant(each.reached)}"
                + f", stopped (backfill {each.id})" * each.stopped
                for each in task.backfills
            ),
            "Project": task.project,
            "Category": task.category,
            "Revision": joined(
                str(task.revision or "none"), f"draft {task.draft} is undeployed" if task.draft else None, by="; "
            ),
            "Source": task.source.removeprefix("file:"),
            "Used by": ", ".join(task.used_by),
        }
    )


def _show_history(task: str) -> None:
    revisions = services.definitions.history(task)
    if printed_json(revisions):
        return
    for each in revisions:
        mark = Styled(" (deployed)", "green") if each.deployed else Styled(" (draft)" * each.draft, "yellow")
        saved = f", saved by {each.saved_by} at {format_instant(each.saved_at)}"
        say(Styled(f"Revision {each.number}", "bold"), mark, saved)
        show_diff(each.diff)


@commands.add("duly audit", "duly audit backup --limit 10")
def audit(
    name: Annotated[
        str | None, argument("NAME", "Only changes to the task, lock, user or other object with this name.", task_names)
    ] = None,
    actor: Annotated[str | None, option("--actor NAME", "Only what this user or token did.")] = None,
    limit: Limit = 50,
) -> None:
    """Show who changed what, when and why, newest first."""
    entries = services.tasks.audit(name, actor=actor, limit=limit)
    wanted = joined(name and f"about {name!r}", actor and f"by {actor!r}", by=" ")
    empty = f"The audit trail has nothing {wanted}." if wanted else "Nothing has been changed yet."
    show_list(entries, _audit_row, empty, fold=("detail", "reason"))


def _audit_row(entry: "AuditEntry", clock: Clock) -> dict[str, Cell]:
    return {
        "when": clock(entry.at),
        "who": entry.actor,
        "action": entry.action,
        "what": f"{entry.kind} {entry.name}",
        "reason": entry.reason,
        "detail": entry.detail,
    }


def show_trend(trend: "Trend") -> None:
    """Print a task's trends as sparklines."""
    if not any(point.runs for point in trend.points):
        return
    step = -(-len(trend.points) // _MAX_BARS)
    groups = [trend.points[start : start + step] for start in range(0, len(trend.points), step)]

    def line(field: str, measure: Callable[[Sequence["TrendPoint"], str], float], words: Callable[[float], str]) -> str:
        if not any(getattr(point, field) for point in trend.points) and field != "written":
            return ""
        if all(getattr(point, field) is None for point in trend.points):
            return ""
        values = [measure(group, field) if any(point.runs is not None for point in group) else None for group in groups]
        return f"▕{sparkline(values)}▏ {words(measure(trend.points, field))}"

    counts = {"Runs": "runs", "Errors": "errors", "Read": "read", "Written": "written"}
    times = {"Duration": "duration", "Read time": "read_time", "Write time": "write_time"}
    heading(f"Last {trend.range}")
    show_fields(
        {label: line(field, _total, "{:,.0f}".format) for label, field in counts.items()}
        | {label: line(field, _mean, lambda mean: f"mean {format_elapsed(mean)}") for label, field in times.items()}
    )


def sparkline(values: Sequence[float | None]) -> str:
    """Draw the values as bars. A gap, such as a pause, is blank, and a zero is a dot."""
    top = max((value or 0 for value in values), default=0)
    return "".join(
        " " if value is None else "·" if value <= 0 else _BARS[round(value / top * (len(_BARS) - 1))]
        for value in values
    )


def _total(points: Sequence["TrendPoint"], field: str) -> float:
    return sum(getattr(point, field) or 0 for point in points)


def _mean(points: Sequence["TrendPoint"], field: str) -> float:
    measured = [(getattr(point, field), point.runs) for point in points if getattr(point, field) is not None]
    runs = sum(count or 0 for _, count in measured)
    return float(sum(value * count for value, count in measured) / runs) if runs else 0
