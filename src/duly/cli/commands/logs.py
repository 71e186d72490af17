"""The command `logs`."""

from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

from duly.cli.common import Commands
from duly.cli.context import services, usage_error, wants_json
from duly.cli.options import AnyTask, Project, Since, Until, option, words
from duly.cli.output.format import Clock, joined
from duly.cli.output.terminal import Styled, note, printed_json, say, show_json, state
from duly.model.runs.state import LEVELS

if TYPE_CHECKING:
    from duly.service.history.logs import LogView

commands = Commands()
_DEFAULT_LIMIT = 100
_TAIL = 10
_LEVEL_HELP = (
    f"One of {', '.join(LEVELS)}; info by default. A level includes all more severe ones. "
    "A list of levels shows only those."
)
WHOLE_RUN = 1_000_000


@commands.add("duly logs backup", "duly logs --run 42 --follow", "duly logs --level error --since '*-12h'")
def logs(
    task: AnyTask = None,
    run: Annotated[int | None, option("--run ID", "Only this run.")] = None,
    step: Annotated[str | None, option("--step NAME", "Only this step.")] = None,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    level: Annotated[list[str] | None, option("--level LEVEL", _LEVEL_HELP, words(*LEVELS))] = None,
    text: Annotated[str | None, option("--text TEXT", "Only lines that contain this text.")] = None,
    limit: Annotated[
        int | None,
        option("--limit -n N", f"Show the last N lines. By default {_DEFAULT_LIMIT}, or all with --run.", min=1),
    ] = None,
    follow: Annotated[
        bool, option("--follow -f", "Print new lines as they arrive. With --run, stop when the run ends.")
    ] = False,
) -> None:
    """Show the logs of runs, newest run first.

    Within a run, the oldest line comes first. With --json, the newest line comes first. With --json and --follow, each
    line is one JSON object.
    """
    wanted: dict[str, Any] = {
        "run": run, "step": step, "project": project, "since": since, "levels": _levels(level), "text": text
    }  # fmt: skip
    most = limit or (WHOLE_RUN if run is not None else _TAIL if follow and not since else _DEFAULT_LIMIT)
    if follow:
        if until:
            usage_error("--follow has no end. Leave out --until or --follow.")
        _show(services.logs.follow_logs(task, tail=most, **wanted), run is None, Clock())
        return
    lines = services.logs.logs(task, until=until, limit=most, **wanted)
    if printed_json(lines):
        return
    by_run: dict[int, list[LogView]] = {}
    for line in lines:
        by_run.setdefault(line.run_id, []).append(line)
    clock = Clock()
    _show(chain.from_iterable(map(reversed, by_run.values())), run is None, clock)
    clock.note_zone()
    if not lines:
        filtered = step or project or since or until or level or text
        note("No line matches." if filtered else "Nothing has been logged yet. `duly runs` shows what is queued.")
    elif len(lines) == most and limit is None:
        note(f"These are the last {most:,} lines. --limit shows more.")


def step_prefix(line: "LogView") -> str:
    """Return the line's step and item, as a prefix."""
    return f"[{joined(line.step, line.item, by=' ')}] " if line.step or line.item else ""


def _levels(given: list[str] | None) -> list[str] | None:
    """Parse `--level`. A single level also selects the more severe ones."""
    chosen = [word.strip().lower() for each in given or () for word in each.split(",")]
    if len(chosen) == 1 and chosen[0] in LEVELS:
        return list(LEVELS[: LEVELS.index(chosen[0]) + 1])
    return chosen or None


def _show(lines: Iterable["LogView"], name_runs: bool, clock: Clock) -> None:
    for line in lines:
        if wants_json():
            show_json(line, one_line=True)
            continue
        source = f"{line.task} #{line.run_id} " if name_runs else ""
        level = state(line.level, f"{line.level:8}")
        say(Styled(f"{clock(line.at)} ", "dim"), level, Styled(source + step_prefix(line), "dim"), line.text)
