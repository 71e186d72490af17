"""The command `lock`."""

from typing import TYPE_CHECKING, Annotated

from duly.cli.common import Changing, Commands
from duly.cli.context import services
from duly.cli.options import Reason, argument, names_of, option
from duly.cli.output.format import Clock, backticked, listed, with_aside
from duly.cli.output.tables import Cell, table
from duly.cli.output.terminal import Styled, note, printed_json, show_result

if TYPE_CHECKING:
    from duly.service.admin.locks import LockUser, LockView

commands = Commands()

Lock = Annotated[str, argument("NAME", "The lock's name.", names_of("lock"))]


@commands.group("duly lock", "duly lock hold warehouse-db")
def lock() -> None:
    """List locks with their holders and waiters, or hold one by hand."""
    locks = services.locks.locks()
    if printed_json(locks):
        return
    if not locks:
        note("No lock is defined or in use. A task takes one with `locks` in its definition.")
    clock = Clock()
    table((row for each in locks for row in _rows(each, clock)), fold=("reason", "since", "mode"))
    clock.note_zone()


@lock.add("duly lock hold warehouse-db --reason 'index rebuild'", kind=Changing)
def hold(name: Lock, reason: Reason = None) -> None:
    """Stop new runs from taking a lock, for example during maintenance."""
    view = services.locks.hold_lock(name, reason=reason)
    show_result(view, f"Holding {view.name} until {backticked('lock', 'free', view.name)}.")
    if runs := [_who(holder) for holder in view.holders if holder.run_id is not None]:
        note(f"Still running with it: {listed(runs)}.")


@lock.add("duly lock free warehouse-db", kind=Changing)
def free(
    name: Lock,
    force: Annotated[
        bool, option("--force", "Also take the lock from runs that hold it. They continue without it.")
    ] = False,
    reason: Reason = None,
) -> None:
    """Release a lock that is held by hand."""
    view = services.locks.free_lock(name, force=force, reason=reason)
    show_result(view, f"Freed {view.name}.")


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
    return with_aside(user.name, "by hand" if user.run_id is None else f"run {user.run_id}")
