"""Queued runs that wait for a kind of worker that their task has stopped asking for.

A run keeps its revision, and with it its `host` and `category`: the old command may be wrong for the new machine.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

from duly.store.definitions import revisions
from duly.store.runs import pending
from duly.store.runs.pending import Placed
from duly.store.transaction import Tx
from duly.text import abridged, command_line
from duly.transitions.definitions import parsed

_MAX_NAMED = 5


class Placement(Protocol):
    """What decides which workers may take a run or a task."""

    @property
    def category(self) -> str: ...
    @property
    def host(self) -> str | None: ...
    @property
    def registered(self) -> bool: ...


class PinnedPlacement(Placement, Protocol):
    @property
    def task(self) -> str: ...
    @property
    def revision(self) -> int: ...


class LeftBehind(NamedTuple):
    """Some queued runs of one task and revision."""

    runs: Placed
    need: str

    def describe(self) -> str:
        runs = self.runs
        if runs.total == 1:
            return f"run {runs.first_id} of {runs.task} keeps revision {runs.revision}, which needs {self.need}"
        which = f"{runs.total:,} runs of {runs.task}, from run {runs.first_id} on,"
        return f"{which} keep revision {runs.revision}, which needs {self.need}"


def old_need(tx: Tx, run: PinnedPlacement, deployed: Placement) -> str | None:
    """Say what a run needs of a worker and its task no longer does, as `the host dbl`."""
    if run.registered and not deployed.registered:
        return "a program that declares it"
    if run.host and run.host != deployed.host and _names_a_host(tx, run):
        return f"the host {run.host}"
    return f"the category {run.category}" if run.category != deployed.category else None


def find(tx: Tx, deployed: Mapping[str, Placement]) -> list[LeftBehind]:
    """Return the runs that these tasks leave behind."""
    found = ((runs, old_need(tx, runs, deployed[runs.task])) for runs in pending.placements(tx, deployed))
    return [LeftBehind(runs, need) for runs, need in found if need]


def advice(left: Collection[LeftBehind]) -> str:
    first = min(each.runs.first_id for each in left)
    again = f"{command_line('cancel', first)}, then {command_line('retry', first, '--latest')}"
    return f"To move a run to the deployed revision: {again}"


def describe(left: Collection[LeftBehind]) -> str:
    return abridged([each.describe() for each in left], _MAX_NAMED)


def _names_a_host(tx: Tx, run: PinnedPlacement) -> bool:
    """A run may also have its host from its trigger, such as the machine that has started."""
    body = revisions.get(tx, run.task, run.revision)
    try:
        return body is not None and parsed.definition(body.definition).host == run.host
    except ValueError:
        return False
