"""Staying with a run: its output, its end, and Ctrl-C."""

import os
from collections.abc import Generator
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import typer

from duly.cli.brevity import long_lived
from duly.cli.logs import WHOLE_RUN, part_of
from duly.cli.store import needs_no_node, service
from duly.cli.terminal import Styled, note, say, show_json, state
from duly.cli.wording import joined, length, moment, typed
from duly.errors import Refused

if TYPE_CHECKING:
    from duly.service.logs import LogFollower, LogView
    from duly.service.run_views import RunView

INTERRUPTED = 130


def attend(ctx: typer.Context, run_id: int) -> Generator["RunView", None, None]:
    """The run and its further chunks, until they end. Ctrl-C cancels what runs here, and leaves alone what does not."""
    from duly.app.attending import Attending
    from duly.app.signals import stop_requests

    needs_no_node(ctx)
    long_lived()
    # A KeyboardInterrupt inside `follow` would wait for the job before we could cancel it.
    with stop_requests() as requests, closing(service(ctx, Attending).follow(run_id)) as views:
        for run in views:
            yield run
            if not requests.empty() and not run.ended_at and not run.stopping and not _cancel_here(ctx, run):
                note(f"Run {run.id} of {run.task} goes on. {typed('cancel', run.id)} ends it.")
                break
        if not requests.empty():
            raise typer.Exit(INTERRUPTED)


def _cancel_here(ctx: typer.Context, run: "RunView") -> bool:
    from duly.service.nodes import Nodes
    from duly.service.run_views import RunViews
    from duly.service.running import Running

    nodes = service(ctx, Nodes)
    ours = {node.id for node in nodes.nodes() if (node.host, node.pid) == (nodes.settings.machine, os.getpid())}
    if not ours or (run.state == "running" and run.worker not in ours):
        return False
    running = [each.id for each in service(ctx, RunViews).runs(run.task, state="running") if each.worker in ours]
    for run_id in dict.fromkeys([run.id, *running]):
        with suppress(Refused):  # it has ended by itself meanwhile
            service(ctx, Running).cancel(run_id, reason="interrupted")
    return True


def stream(ctx: typer.Context, started: "RunView", as_json: bool, follower: "LogFollower | None" = None) -> None:
    """The job's output goes to standard output, unless JSON does. `follower` leaves out earlier attempts."""
    from duly.service.logs import Logs

    run, next_try = started, None
    with closing(attend(ctx, started.id)) as views:
        for run in views:
            follower = follower or service(ctx, Logs).log_follower(run=run.id, tail=WHOLE_RUN)
            _show_output(follower.poll(), err=as_json)
            if run.ended_at:
                say(state(run.state, ending(run)), err=True)
                follower = None
            elif run.state == "queued" and run.not_before not in (None, next_try):
                next_try = run.not_before
                why = run.message and run.message.removesuffix(".")
                note(joined(f"Run {run.id} waits until {moment(next_try)}", why, by=": ") + ".")
    if as_json:
        show_json(run)
    if not went_well(run):
        raise typer.Exit(1)


def _show_output(lines: list["LogView"], *, err: bool) -> None:
    from duly.model.log_entries import OUTPUT, Place

    for line in lines:
        if Place.parse(line.cursor).rank == OUTPUT:
            say(Styled(part_of(line), "dim"), state(line.level, line.text), err=err)


def went_well(run: "RunView") -> bool:
    return run.state == "succeeded" or (run.state, run.reason) == ("skipped", "empty_window")


def ending(run: "RunView") -> str:
    verb = run.state if run.state in ("succeeded", "failed") else f"was {run.state}"
    took = run.duration is not None and f"{'in' if run.state == 'succeeded' else 'after'} {length(run.duration)}"
    head = joined(f"Run {run.id} of {run.task} {verb}", took or None, run.reason and f"({run.reason})", by=" ")
    return f"{head}: {run.message}" if run.message else f"{head}."
