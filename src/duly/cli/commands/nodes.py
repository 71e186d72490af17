"""The commands `nodes` and `reload`."""

from typing import TYPE_CHECKING, Annotated

from duly.cli.common import Changing, Commands
from duly.cli.context import services
from duly.cli.options import argument, completing, option
from duly.cli.output.format import Clock, backticked, seconds_since
from duly.cli.output.tables import Cell, show_list
from duly.cli.output.terminal import note, printed_json, say, show_result, state
from duly.text import format_elapsed, plural

if TYPE_CHECKING:
    from duly.service.admin.nodes import NodeView

commands = Commands()
_GONE = ("stopped", "lost")
_node_ids = completing(lambda _: [node.id for node in services.nodes.nodes()])


@commands.group("duly nodes", "duly nodes drain db2")
def nodes(
    everything: Annotated[bool, option("--all", "Also list nodes that stopped in the last day.")] = False,
) -> None:
    """List the nodes that serve the store, or drain one."""
    found = services.nodes.nodes(all=everything)
    empty = "No node serves this store. Start one with `duly serve`."
    show_list(found, _row, empty, fold=("started", "host", "categories", "version", "roles"))


@nodes.add("duly nodes drain db2", "duly nodes drain db2 --keep", "duly nodes drain db2 --undo", kind=Changing)
def drain(
    node: Annotated[str, argument("NODE", "Its id, or its host's name.", _node_ids)],
    undo: Annotated[bool, option("--undo", "Let it take runs again.")] = False,
    keep: Annotated[
        bool, option("--keep", "Drain every node on that host, even after a restart, until you pass --undo.")
    ] = False,
) -> None:
    """Let a node finish its runs and start no new ones."""
    view = services.nodes.drain(node, undo=undo, keep=keep)
    if undo:
        show_result(
            view,
            f"{view.host} takes runs again once it is back." if view.state in _GONE else f"{view.id} takes runs again.",
        )
    elif not printed_json(view):
        say(f"{view.id} takes no more runs, and has {view.load or 'none'} running.")
        if view.drain_kept:
            note(
                f"The drain lasts across restarts of {view.host}, "
                f"until {backticked('nodes', 'drain', view.host, '--undo')}."
            )
        else:
            note(f"The drain lasts until its restart, or {backticked('nodes', 'drain', view.id, '--undo')}.")


@commands.add("duly reload", kind=Changing)
def reload() -> None:
    """Restart the workers' Python processes, so that jobs use new code."""
    workers = services.nodes.reload()
    text = f"Asked {plural(workers, 'worker')} to reload." if workers else "There is no worker to reload."
    show_result({"workers": workers}, text)


def _row(node: "NodeView", clock: Clock) -> dict[str, Cell]:
    return {
        "id": node.id,
        "host": node.host,
        "state": state(
            node.state, f"{node.state} (kept)" if node.drain_kept and node.state == "draining" else node.state
        ),
        "roles": ",".join(node.roles),
        "load": f"{node.load}/{node.concurrency}" if node.worker else None,
        "heartbeat": f"{format_elapsed(max(1, round(seconds_since(node.heartbeat_at))))} ago",
        "categories": ",".join(node.categories or ()),
        "version": node.version,
        "started": clock(node.started_at),
    }
