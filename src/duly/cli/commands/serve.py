"""The commands `serve` and `demo`."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from duly.cli.commands.definitions import Prune, Vars, VarsFiles, show_applied, variables
from duly.cli.common import Command, Commands, Serving
from duly.cli.context import store_flags, usage_error
from duly.cli.gc_tuning import long_lived
from duly.cli.options import Overwrite, argument, option

if TYPE_CHECKING:
    from duly.service.facade import Service

commands = Commands()

Host = Annotated[str | None, option("--host ADDRESS", "Where the console listens; 127.0.0.1 by default.")]
Port = Annotated[int | None, option("--port N", "The console's port; 8470 by default.")]


@commands.add("duly serve tasks.yaml", "duly serve --roles worker --category heavy", kind=Serving)
def serve(
    files: Annotated[list[Path] | None, argument("FILE...", "Task files, or folders of them, to apply first.")] = None,
    app: Annotated[str | None, option("--app MODULE:NAME", "Also run the tasks of this duly.Scheduler.")] = None,
    roles: Annotated[
        list[str] | None, option("--roles LIST", "Any of scheduler,worker,web. By default all three.")
    ] = None,
    category: Annotated[
        list[str] | None, option("--category NAME", "Take only runs of this category. May be repeated.")
    ] = None,
    concurrency: Annotated[
        int | None, option("--concurrency N", "The maximum number of runs at once; 32 by default.")
    ] = None,
    host: Host = None,
    port: Port = None,
    overwrite: Overwrite = False,
    prune: Prune = False,
    vars_files: VarsFiles = None,
    var: Vars = None,
) -> None:
    """Apply task files and run a node.

    On Ctrl-C or SIGTERM, the node starts no new runs and waits for running jobs. A file that has not changed is not
    applied again.
    """
    from duly.app.serve import serve as serve_node

    if not files and (prune or vars_files or var):
        usage_error("--prune, --vars and --var go with task files. Name the files, or their folder.")
    flags = {**store_flags(), "concurrency": concurrency, "host": host, "port": port}
    flags |= {"roles": ",".join(roles) if roles else None, "categories": ",".join(category) if category else None}
    long_lived()
    how = {"overwrite": overwrite, "prune": prune, **variables(vars_files, var)}
    serve_node(files or (), app=app, flags=flags, on_applied=show_applied, web=_web, **how)


@commands.add("duly demo", "duly demo --port 8080", kind=Command)
def demo(host: Host = None, port: Port = None) -> None:
    """Try Duly with example jobs, in a temporary store."""
    if any(store_flags().values()):
        usage_error("The demo creates its own temporary store. Leave out --db and --db-schema.")
    from duly.web.demo import serve_demo

    long_lived()
    serve_demo({name: value for name, value in {"host": host, "port": port}.items() if value is not None})


def _web(service: "Service", health: Callable[[], Mapping[str, str]]) -> AbstractContextManager[str]:
    """Build the web server. It is called only for the web role, so that other nodes never load it."""
    from duly.web.server import web_server

    return web_server(service, health)
