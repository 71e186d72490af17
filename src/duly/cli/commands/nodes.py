"""The commands `nodes` and `reload`."""

from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.common import Changing, Commands
from duly.cli.options import AsJson, completing
from duly.cli.output.format import Clock, backticked, seconds_since
from duly.cli.output.tables import Cell, show_list
from duly.cli.output.terminal import note, say, show_json, show_result, state
from duly.cli.services import Services
from duly.text import format_elapsed, plural

if TYPE_CHECKING:
    from duly.service.admin.nodes import NodeView

commands = Commands()


@completing
def _node_ids(ctx: typer.Context, incomplete: str) -> list[str]:
    return [node.id for node in Services(ctx).nodes.nodes()]


@commands.group("duly nodes", "duly nodes drain db2", has_default=True)
def nodes(
    ctx: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Also those that stopped in the last day.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the nodes that serve the store, or drain one."""
    if ctx.invoked_subcommand:
        return
    found = Services(ctx).nodes.nodes(all=everything)
    empty = "No node serves this store. Start one with `duly serve`."
    show_list(found, as_json, _row, empty, fold=("started", "host", "categories", "version", "roles"))


@nodes.add("duly nodes drain db2", "duly nodes drain db2 --undo", kind=Changing)
def drain(
    ctx: typer.Context,
    node: Annotated[str, typer.Argument(metavar="NODE", help="Its id, or its host's name.", autocompletion=_node_ids)],
    undo: Annotated[bool, typer.Option("--undo", help="Let it take runs again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Let a node finish its runs and take no more."""
    view = Services(ctx).nodes.drain(node, undo=undo)
    if as_json:
        show_json(view)
    elif undo:
        say(f"{view.id} takes runs again.")
    else:
        say(f"{view.id} takes no more runs, and has {view.load or 'none'} under way.")
        note(f"That holds until its restart, or {backticked('nodes', 'drain', view.id, '--undo')}.")


@commands.add("duly reload", kind=Changing)
def reload(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Replace the workers' warm Python processes, so that jobs see new code."""
    workers = Services(ctx).nodes.reload()
    text = f"Asked {plural(workers, 'worker')} to reload." if workers else "There is no worker to reload."
    show_result({"workers": workers}, as_json, text)


def _row(node: "NodeView", clock: Clock) -> dict[str, Cell]:
    return {
        "id": node.id,
        "host": node.host,
        "state": state(node.state),
        "roles": ",".join(node.roles),
        "load": f"{node.load}/{node.concurrency}" if node.worker else None,
        "heartbeat": f"{format_elapsed(max(1, round(seconds_since(node.heartbeat_at))))} ago",
        "categories": ",".join(node.categories or ()),
        "version": node.version,
        "started": clock(node.started_at),
    }
