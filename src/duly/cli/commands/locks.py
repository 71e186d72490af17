"""The command `lock`."""

from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.common import Changing, Commands
from duly.cli.options import AsJson, Reason, names_of
from duly.cli.output.format import Clock, backticked, joined, listed
from duly.cli.output.tables import Cell, table
from duly.cli.output.terminal import Styled, note, show_json, show_result
from duly.cli.services import Services

if TYPE_CHECKING:
    from duly.service.admin.locks import LockUser, LockView

commands = Commands()

Lock = Annotated[str, typer.Argument(metavar="NAME", help="The lock's name.", autocompletion=names_of("lock"))]


@commands.group("duly lock", "duly lock hold warehouse-db", has_default=True)
def lock(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List who holds and awaits each lock, or hold one by hand."""
    if ctx.invoked_subcommand:
        return
    locks = Services(ctx).locks.locks()
    if as_json:
        show_json(locks)
        return
    if not locks:
        note("No lock is declared, held or awaited. A task takes one with `locks` in its definition.")
    clock = Clock()
    table((row for each in locks for row in _rows(each, clock)), fold=("reason", "since", "mode"))


@lock.add("duly lock hold warehouse-db --reason 'index rebuild'", kind=Changing)
def hold(ctx: typer.Context, name: Lock, reason: Reason = None, as_json: AsJson = False) -> None:
    """Keep further runs off a lock, as for maintenance."""
    view = Services(ctx).locks.hold_lock(name, reason=reason)
    show_result(view, as_json, f"Holding {view.name} until {backticked('lock', 'free', view.name)}.")
    if runs := [_who(holder) for holder in view.holders if holder.run_id is not None]:
        note(f"Still under way with it: {listed(runs)}.")


@lock.add("duly lock free warehouse-db", kind=Changing)
def free(
    ctx: typer.Context,
    name: Lock,
    force: Annotated[
        bool, typer.Option("--force", help="Also take it from the runs that hold it. They go on without it.")
    ] = False,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """End a hold by hand."""
    view = Services(ctx).locks.free_lock(name, force=force, reason=reason)
    show_result(view, as_json, f"Freed {view.name}.")


def _rows(view: "LockView", clock: Clock) -> list[dict[str, Cell]]:
    users: list[tuple[Styled, LockUser | None]] = [(Styled("held", "cyan"), each) for each in view.holders]
    users += [(Styled("awaited", "yellow"), each) for each in view.waiters]
    return [
        {
            "lock": view.name,
            "capacity": view.capacity,
            "state": label,
            "by": _who(user) if user else None,
            "mode": ("exclusive" if user.exclusive else "shared") if user else None,
            "since": clock(user.since) if user else None,
            "reason": user.reason if user else None,
        }
        for label, user in users or [(Styled("free", "green"), None)]
    ]


def _who(user: "LockUser") -> str:
    return joined(user.name, "(by hand)" if user.run_id is None else f"(run {user.run_id})", by=" ")
