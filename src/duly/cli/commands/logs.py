"""The command `logs`."""

from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer

from duly.cli.common import Commands
from duly.cli.options import AnyTask, AsJson, Project, Since, Until, words
from duly.cli.output.format import Clock, joined
from duly.cli.output.terminal import Styled, note, say, show_json, state
from duly.cli.services import Services
from duly.model.runs.state import LEVELS

if TYPE_CHECKING:
    from duly.service.history.logs import LogView

commands = Commands()
_USUAL_LIMIT = 100
_TAIL = 10
WHOLE_RUN = 1_000_000


@commands.add("duly logs backup", "duly logs --run 42 --follow", "duly logs --level error --since '*-12h'")
def logs(
    ctx: typer.Context,
    task: AnyTask = None,
    run: Annotated[int | None, typer.Option(metavar="ID", help="Only this run.")] = None,
    step: Annotated[str | None, typer.Option(metavar="NAME", help="Only this step.")] = None,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    level: Annotated[
        list[str] | None,
        typer.Option(
            "--level",
            metavar="LEVEL",
            help=f"This level and graver ones, of {', '.join(LEVELS)}; info by default. Several mean just those.",
            autocompletion=words(*LEVELS),
        ),
    ] = None,
    text: Annotated[str | None, typer.Option("--text", metavar="TEXT", help="Only lines that hold this.")] = None,
    limit: Annotated[
        int | None,
        typer.Option("--limit", "-n", metavar="N", min=1, help=f"The last so many; {_USUAL_LIMIT}, or all of a run."),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Print lines as they come; with --run, until it ends.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what runs have written, the newest run first.

    A run's lines read downward. In --json the newest line comes first, and --follow prints one object a line.
    """
    wanted: dict[str, Any] = {
        "run": run, "step": step, "project": project, "since": since, "levels": _levels(level), "text": text
    }  # fmt: skip
    most = limit or (WHOLE_RUN if run is not None else _TAIL if follow and not since else _USUAL_LIMIT)
    if follow:
        if until:
            ctx.fail("--follow has no end. Leave out --until or --follow.")
        _show(Services(ctx).logs.follow_logs(task, tail=most, **wanted), run is None, as_json)
        return
    lines = Services(ctx).logs.logs(task, until=until, limit=most, **wanted)
    if as_json:
        show_json(lines)
        return
    by_run: dict[int, list[LogView]] = {}
    for line in lines:
        by_run.setdefault(line.run_id, []).append(line)
    _show(chain.from_iterable(map(reversed, by_run.values())), run is None, as_json=False)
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


def _show(lines: Iterable["LogView"], name_runs: bool, as_json: bool) -> None:
    clock = Clock()
    for line in lines:
        if as_json:
            show_json(line, one_line=True)
            continue
        source = f"{line.task} #{line.run_id} " if name_runs else ""
        level = state(line.level, f"{line.level:8}")
        say(Styled(f"{clock(line.at)} ", "dim"), level, Styled(source + step_prefix(line), "dim"), line.text)
