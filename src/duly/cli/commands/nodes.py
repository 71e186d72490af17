"""`nodes` and `reload`."""

from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.common import Changing, Commands
from duly.cli.context import service
from duly.cli.options import AsJson, completing
from duly.cli.output.format import Clock, counted, length, seconds_since, typed
from duly.cli.output.tables import Cell, table
from duly.cli.output.terminal import note, say, show_json, state

if TYPE_CHECKING:
    from duly.service.admin.nodes import NodeView

commands = Commands()


@completing
def _node_ids(ctx: typer.Context, incomplete: str) -> list[str]:
    from duly.service.admin.nodes import NodeService

    return [node.id for node in service(ctx, NodeService).nodes()]


@commands.group("duly nodes", "duly nodes drain db2", has_default=True)
def nodes(
    ctx: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Also those that stopped in the last day.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the nodes that serve the store, or drain one."""
    if ctx.invoked_subcommand:
        return
    from duly.service.admin.nodes import NodeService

    found = service(ctx, NodeService).nodes(all=everything)
    if as_json:
        show_json(found)
        return
    if not found:
        note("No node serves this store. Start one with `duly serve`.")
    clock = Clock()
    table((_row(node, clock) for node in found), fold=("started", "host", "categories", "version", "roles"))


@nodes.add("duly nodes drain db2", "duly nodes drain db2 --undo", kind=Changing)
def drain(
    ctx: typer.Context,
    node: Annotated[str, typer.Argument(metavar="NODE", help="Its id, or its host's name.", autocompletion=_node_ids)],
    undo: Annotated[bool, typer.Option("--undo", help="Let it take runs again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Let a node finish its runs and take no more."""
    from duly.service.admin.nodes import NodeService

    view = service(ctx, NodeService).drain(node, undo=undo)
    if as_json:
        show_json(view)
    elif undo:
        say(f"{view.id} takes runs again.")
    else:
        say(f"{view.id} takes no more runs, and has {view.load or 'none'} under way.")
        note(f"That holds until its restart, or {typed('nodes', 'drain', view.id, '--undo')}.")


@commands.add("duly reload", kind=Changing)
def reload(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Replace the workers' warm Python processes, so that jobs see new code."""
    from duly.service.admin.nodes import NodeService

    workers = service(ctx, NodeService).reload()
    if as_json:
        show_json({"workers": workers})
    else:
        say(f"Asked {counted(workers, 'worker')} to reload." if workers else "There is no worker to reload.")


def _row(node: "NodeView", clock: Clock) -> dict[str, Cell]:
    return {
        "id": node.id,
        "host": node.host,
        "state": state(node.state),
        "roles": ",".join(node.roles),
        "load": f"{node.load}/{node.concurrency}" if node.worker else None,
        "heartbeat": f"{length(max(1, round(seconds_since(node.heartbeat_at))))} ago",
        "categories": ",".join(node.categories or ()),
        "version": node.version,
        "started": clock(node.started_at),
    }
