"""The commands `run` and `cancel`, and following a run to its end."""

import logging
import os
from collections.abc import Generator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from duly.cli.commands.logs import WHOLE_RUN, step_prefix
from duly.cli.common import Changing, Commands
from duly.cli.context import needs_no_node, services, usage_error, wants_json
from duly.cli.gc_tuning import long_lived
from duly.cli.options import AnyRunId, JsonParams, Params, Reason, Task, option, parameters
from duly.cli.output.format import backticked, joined
from duly.cli.output.tables import show_fields
from duly.cli.output.terminal import Styled, note, printed_json, say, show_result, state
from duly.errors import Refused
from duly.text import format_elapsed, format_instant, format_span, sentence

if TYPE_CHECKING:
    from duly.service.history.logs import LogFollower, LogView
    from duly.service.runs.queries import RunView
    from duly.service.runs.start import StartedRun

commands = Commands()
INTERRUPTED = 130

Wait = Annotated[
    bool,
    option(
        "--wait -w",
        "Stream the output, and exit with 1 on failure. If no worker is alive, run the job in this process.",
    ),
]


@commands.add("duly run backup --wait", "duly run report --param region=north --param-json year=2027", kind=Changing)
def run(
    task: Task,
    param: Params = None,
    param_json: JsonParams = None,
    due: Annotated[
        str | None, option("--due TIME", "The run's due time. If it is in the future, the run waits until then.")
    ] = None,
    business_date: Annotated[
        str | None,
        option("--business-date DATE", "The day whose work the run does. Runs that it triggers inherit the date."),
    ] = None,
    key: Annotated[
        str | None,
        option("--key KEY", "Prevent duplicates: queue nothing if a run with this key is queued or running."),
    ] = None,
    replace: Annotated[bool, option("--replace", "Replace the queued run that has the same --key.")] = False,
    wait: Wait = False,
    force: Annotated[
        bool,
        option("--force", "Ignore conditions, locks and the overlap rule. Runs with a window still never overlap."),
    ] = False,
    draft: Annotated[bool, option("--draft", "Try the draft, without moving the watermark or raising events.")] = False,
    dry_run: Annotated[
        bool, option("--dry-run", "Show the window and what would be read or touched, and run nothing.")
    ] = False,
) -> None:
    """Start a task now."""
    params = parameters(param, param_json)
    if dry_run:
        _preview(task, params, draft, business_date)
        return
    logging.getLogger("duly.service.runs.start").addHandler(logging.NullHandler())  # its warnings come as notes
    started = services.start.run(
        task,
        params=params or None,
        due=due,
        force=force,
        draft=draft,
        business_date=business_date,
        key=key,
        replace=replace,
    )
    report_queued(started, wait)


@commands.add("duly cancel 42 --reason 'wrong input file'", "duly cancel --key remind:42", kind=Changing)
def cancel(
    run_id: AnyRunId = None,
    key: Annotated[str | None, option("--key KEY", "Instead of an id: the key that the run was given.")] = None,
    reason: Reason = None,
) -> None:
    """Cancel a queued or running run."""
    if (run_id is None) == (key is None):
        usage_error("Give the run's id, or its --key.")
    run = services.runs.cancel(run_id, key=key, reason=reason)
    if run.ended_at:
        show_result(run, f"Cancelled run {run.id} of {run.task}.")
    else:
        show_result(run, f"Stopping run {run.id} of {run.task}. It is cancelled once its job has ended.")


def report_queued(run: "StartedRun", wait: bool, follower: "LogFollower | None" = None, verb: str = "Queued") -> None:
    for text in run.notes:
        note(text)
    if wait:
        stream(run, follower)
    elif not printed_json(run):
        done = f"{verb} run {run.id} of {run.task}. " if run.created else ""
        say(f"{done}Follow it with {backticked('logs', '--run', run.id, '--follow')}.")


def _preview(task: str, params: dict[str, Any], draft: bool, business_date: str | None) -> None:
    preview = services.preview.preview(task, params=params, draft=draft, business_date=business_date)
    if printed_json(preview):
        return
    say(f"Dry run of {preview.task}, revision {preview.revision}. Nothing is run.")
    if preview.window_end:
        window = format_span(preview.window_start, preview.window_end)
        show_fields({"Window": window, "Further chunks up to": format_instant(preview.chunks_until)})
    for line in preview.lines:
        say(line)


def follow_run(run_id: int) -> Generator["RunView", None, None]:
    """Yield the run and its further chunks until they end. Ctrl-C cancels only what runs in this process."""
    from duly.app.signals import stop_requests
    from duly.app.wait_for_run import RunWaiter

    needs_no_node()
    long_lived()
    # A KeyboardInterrupt inside `follow` would wait for the job before we could cancel it.
    with stop_requests() as requests, closing(RunWaiter(services.context).follow(run_id)) as views:
        for run in views:
            yield run
            if not requests.empty() and not run.ended_at and not run.stopping and not _cancel_here(run):
                note(f"Run {run.id} of {run.task} continues. {backticked('cancel', run.id)} ends it.")
                break
        if not requests.empty():
            raise typer.Exit(INTERRUPTED)


def _cancel_here(run: "RunView") -> bool:
    """Cancel the run if this process is its worker. Returns whether it did."""
    here = services.context.settings.machine, os.getpid()
    ours = {node.id for node in services.nodes.nodes() if (node.host, node.pid) == here}
    if not ours or (run.state == "running" and run.worker not in ours):
        return False
    running = [each.id for each in services.run_queries.runs(run.task, state="running") if each.worker in ours]
    for run_id in dict.fromkeys([run.id, *running]):
        with suppress(Refused):  # it has ended by itself meanwhile
            services.runs.cancel(run_id, reason="interrupted")
    return True


def stream(started: "RunView", follower: "LogFollower | None" = None) -> None:
    """Print the job's output, to standard error with JSON, until the run ends. `follower` skips earlier attempts."""
    run, next_try, asked = started, None, None
    with closing(follow_run(started.id)) as views:
        for run in views:
            follower = follower or services.logs.log_follower(run=run.id, tail=WHOLE_RUN)
            _show_output(follower.poll(), err=wants_json())
            if run.ended_at:
                say(state(run.state, describe_end(run)), err=True)
                follower = None
            elif run.approval and run.approval != asked:
                asked = run.approval
                note(f"{sentence(run.message or '')} Run {run.id} waits for {backticked('approve', run.id)}.")
            elif run.state == "queued" and run.not_before not in (None, next_try):
                next_try = run.not_before
                verb = "will retry at" if run.attempt and run.reason != "condition" else "waits until"
                note(sentence(joined(f"Run {run.id} {verb} {format_instant(next_try)}", run.message, by=": ")))
    printed_json(run)
    if not is_success(run) and (run.state, run.reason) != ("skipped", "exit_code"):  # the job had nothing to do
        raise typer.Exit(1)


def _show_output(lines: list["LogView"], *, err: bool) -> None:
    from duly.model.runs.log import OUTPUT, LogPosition

    for line in lines:
        if LogPosition.parse(line.cursor).rank == OUTPUT:
            say(Styled(step_prefix(line), "dim"), state(line.level, line.text), err=err)


def is_success(run: "RunView") -> bool:
    return run.state == "succeeded" or (run.state, run.reason) == ("skipped", "empty_window")


def describe_end(run: "RunView") -> str:
    verb = run.state if run.state in ("succeeded", "failed") else f"was {run.state}"
    preposition = "in" if run.state == "succeeded" else "after"
    took = run.duration is not None and f"{preposition} {format_elapsed(run.duration)}"
    reason = f"({run.reason})" if run.reason not in (None, run.state) else None
    head = joined(f"Run {run.id} of {run.task} {verb}", took or None, reason, by=" ")
    return f"{head}: {run.message}" if run.message else f"{head}."
